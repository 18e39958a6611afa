# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Pieces of bash for scripts that run in the guest."""

from harness.paths import ROOT

WAIT_FOR_LISTENER = "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.05; done"
RPING = ROOT / "tests/harness/rping"


def rping(address, count=3, options=""):
    """An rping server and its client, which checks the data. Ends the script if either fails."""
    return f"""{RPING} -s {options} -a {address} -C {count} 2>/dev/null &
        {WAIT_FOR_LISTENER}
        {RPING} -c {options} -a {address} -C {count} -V && wait $! || exit"""
