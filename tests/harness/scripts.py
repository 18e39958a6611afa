# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Pieces of bash for scripts that run in the guest."""

WAIT_FOR_LISTENER = "until rdma resource show cm_id | grep -q LISTEN; do sleep 0.05; done"

# At its very end rping closes the channel that one of its threads reads, which may then exit 255.
_RPING = """run_rping() {
        local said status=0
        said=$(rping "$@" 2>&1) || status=$?
        [[ $status == 0 || $said == *"rdma_get_cm_event: Bad file descriptor"* ]] && return
        echo "$said" >&2
        return $status
    }"""


def rping(address, count=3, options=""):
    """An rping server and its client, which checks the data. Ends the script if either fails."""
    return f"""{_RPING}
        run_rping -s {options} -a {address} -C {count} 2>/dev/null &
        {WAIT_FOR_LISTENER}
        run_rping -c {options} -a {address} -C {count} -V && wait $! || exit"""
