# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The demo, and the README's copy of what it prints."""

import os
import re
import shutil

import pytest

from harness.commands import output
from harness.paths import BUILD, ROOT
from harness.sandbox import TRAFFIC


def steady(text):
    """Without what differs from run to run: pids, addresses, keys, ids and times."""
    return re.sub(r"0x[0-9a-f]+|(?<=pid )\d+|(?<=QP )\d+|(?<=MR )\d+|\d+\.\d+", "N", " ".join(text.split()))


@pytest.fixture(scope="module")
def demo():
    return output(ROOT / "buildlib/demo", env={**os.environ, "RDMATRACE_BUILD": str(BUILD)})


@pytest.mark.full
def test_its_last_commands_trace_a_program_of_ones_own(demo, tmp_path):
    commands = demo.split("To trace a program of your own")[1].split("\n", 1)[1]
    shutil.copy(TRAFFIC, tmp_path / "your-program")
    assert "Nothing found wrong in 1 process" in output("bash", "-ec", commands, cwd=tmp_path)


@pytest.mark.full
def test_the_readme_shows_the_demos_report(demo):
    assert "CONNECT_REQUEST" in demo and "Nothing found wrong in 2 processes" in demo

    shown = re.search(r"error: remote-access:.*?Change: .*?\n", (ROOT / "README.md").read_text(), re.S)
    assert steady(shown[0]) in steady(demo)
