# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Pieces of bash for scripts that run in the guest."""

from harness.paths import ROOT

WAIT_FOR_LISTENER = "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.05; done"
RPING = ROOT / "tests/harness/rping"


def rping(address, options="", listen=None):
    """An rping server and its client, which checks the data. Ends the script if either fails."""
    return f"""{RPING} -s {options} -a {listen or address} -C 3 2>/dev/null &
        {WAIT_FOR_LISTENER}
        {RPING} -c {options} -a {address} -C 3 -V && wait $! || exit"""


def second_device(name):
    """A Soft-RoCE device at 203.0.113.1, whose interface lasts until the script ends."""
    return f"""ip link add second type veth peer name second-peer
        trap 'ip link delete second' EXIT
        ip address add 203.0.113.1/24 dev second
        ip link set second up && ip link set second-peer up
        rdma link add {name} type rxe netdev second"""
