# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Recording tests/faults in the guest, and reading the facts that it states."""

import json
import shlex

from harness.scripts import second_device
from harness.trace import PROGRAMS

FAULTS = PROGRAMS / "faults"

# play DIR ARGUMENT... leaves a trace in DIR and the program's facts in DIR.json. A program that
# hangs is killed once it has done so for long enough to tell.
_PLAY = """
play() {
    local dir=$1 facts
    shift
    rdmatrace record -o "$dir" -- "$@" 2>"$dir.err" | while read -r facts; do
        echo "$facts" >>"$dir.json"
        if [[ $facts == *'"hangs"'* && $facts =~ _pid\\":\\ ([0-9]+) ]]; then
            sleep 0.8
            kill -KILL "${BASH_REMATCH[1]}"
        elif [[ $facts == *device-removed* ]]; then
            rdma link del doomed
        fi
    done
}
"""


def play_script(arguments, layout):
    """A layout is "threads" or "processes", in one trace, or "traces", with one for each end."""
    command = f"{FAULTS} {arguments}"
    if "device-removed" in arguments:
        return f"{_PLAY}{second_device('doomed')}\nplay both {command} --device doomed"
    if layout == "threads":
        return f"{_PLAY}play both {command}"
    if layout == "processes":
        both = shlex.quote(f"{command} --role server & {command} --role client; wait")
        return f"{_PLAY}play both sh -c {both}"
    return f"{_PLAY}play server {command} --role server & play client {command} --role client; wait"


def read_facts(folder):
    facts = {}
    for path in folder.glob("*.json"):
        for line in path.read_text().splitlines():
            facts |= json.loads(line)
    assert facts, "".join(path.read_text() for path in folder.glob("*.err"))
    return facts
