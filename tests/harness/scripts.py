# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Pieces of bash for scripts that run in the guest."""

WAIT_FOR_LISTENER = "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.05; done"


def rping(address, count=3):
    """An rping server and its client, which checks the data. Ends the script if either fails."""
    return f"""rping -s -a {address} -C {count} >/dev/null 2>&1 &
        {WAIT_FOR_LISTENER}
        rping -c -a {address} -C {count} -V >/dev/null && wait $! || exit"""
