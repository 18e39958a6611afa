# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Untraced, each faulty program has the symptom that it is meant to. It exits with 1 otherwise."""

import json
import re

import pytest

from harness.commands import output
from harness.faults import FAULTS

pytestmark = pytest.mark.full

HELP = output(FAULTS, "--help")
SCENARIOS = dict(re.findall(r"^  ([a-z]\S+) +[12]  (.*)$", HELP, re.MULTILINE))
ENDING = [name for name, text in SCENARIOS.items() if not re.search("hangs:|dies:|not on|link del", text)]
HANGING = [name for name, text in SCENARIOS.items() if text.startswith("hangs:")]
assert ENDING and HANGING, HELP


@pytest.mark.parametrize("name", ENDING)
def test_symptom(guest, name):
    assert json.loads(guest.run(f"{FAULTS} {name}").stdout)["scenario"] == name


@pytest.mark.parametrize("name", HANGING)
def test_hang(guest, name):
    script = f"""
        exec 3< <(exec {FAULTS} {name})
        head -n 1 <&3
        sleep 0.5
        kill $!
    """
    assert json.loads(guest.run(script).stdout)["hangs"]


def test_two_processes_share_the_facts(guest):
    command = f"{FAULTS} remote-access.past-end --extended --opcode read --excess 5 --behind 150"
    said = guest.run(f"{command} --role server & {command} --role client && wait $!").stdout
    one, other = map(json.loads, said.splitlines())
    facts = one | other
    assert facts["client_pid"] != facts["server_pid"]
    assert (facts["status"], facts["bytes_past_end"], facts["other_flushes"]) == (10, 5, 150)
