# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The commands that the demo ends with."""

import os
import shutil

import pytest

from harness.commands import output
from harness.paths import BUILD, ROOT
from harness.sandbox import TRAFFIC


@pytest.mark.full
def test_they_trace_a_program_of_ones_own(tmp_path):
    demo = output(ROOT / "buildlib/demo", env={**os.environ, "RDMATRACE_BUILD": str(BUILD)})
    commands = demo.split("To trace a program of your own")[1].split("\n", 1)[1]
    shutil.copy(TRAFFIC, tmp_path / "your-program")
    assert "Nothing found wrong in 1 process" in output("bash", "-ec", commands, cwd=tmp_path)
