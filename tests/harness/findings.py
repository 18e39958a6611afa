# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running `rdmatrace report`, and recording tests/faults in the guest."""

import json
import shlex

from harness.trace import PROGRAMS, rdmatrace

# play DIR ARGUMENT... leaves a trace in DIR and the program's facts in DIR.json. A program that
# hangs is killed once it has done so for long enough to tell.
PLAY = f"""
play() {{
    local dir=$1 facts
    shift
    rdmatrace record -o "$dir" -- "$@" 2>"$dir.err" | while read -r facts; do
        echo "$facts" >>"$dir.json"
        if [[ $facts == *'"hangs"'* && $facts =~ _pid\\":\\ ([0-9]+) ]]; then
            sleep 0.8
            kill -KILL "${{BASH_REMATCH[1]}}"
        elif [[ $facts == *device-removed* ]]; then
            rdma link del doomed
        fi
    done
}}
faults={PROGRAMS / "faults"}
"""

DOOMED_DEVICE = """
ip link add doomed0 type veth peer name doomed1
ip addr add 203.0.113.1/24 dev doomed0
ip link set doomed0 up
ip link set doomed1 up
rdma link add doomed type rxe netdev doomed0
"""


def report(*paths):
    """The JSON report, once its exit status has been checked against its findings."""
    result = rdmatrace("report", "--json", *paths)
    assert result.returncode in (0, 1), result.stderr
    document = json.loads(result.stdout)
    assert result.returncode == any(f["severity"] == "error" for f in document["findings"])
    return document


def serious(document):
    return [finding for finding in document["findings"] if finding["severity"] != "note"]


def words(finding):
    return " ".join([finding["summary"], *finding["evidence"], finding["advice"]])


def play_script(arguments, layout):
    """A layout is "threads" or "processes", in one trace, or "traces", with one for each end."""
    command = f'"$faults" {arguments}'
    if "device-removed" in arguments:
        return f"{PLAY}{DOOMED_DEVICE}play both {command} --device doomed; ip link del doomed0"
    if layout == "threads":
        return f"{PLAY}play both {command}"
    if layout == "processes":
        both = shlex.quote(f'"$0" {arguments} --role server & "$0" {arguments} --role client; wait')
        return f'{PLAY}play both sh -c {both} "$faults"'
    return f"{PLAY}play server {command} --role server & play client {command} --role client; wait"


def read_facts(folder):
    facts = {}
    for path in folder.glob("*.json"):
        for line in path.read_text().splitlines():
            facts |= json.loads(line)
    assert facts, "".join(path.read_text() for path in folder.glob("*.err"))
    return facts
