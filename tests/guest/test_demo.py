# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The demo, and the README's copy of what it prints."""

import os
import re

import pytest

from harness.commands import output
from harness.paths import BUILD, ROOT


def steady(text):
    """Without what differs from run to run: pids, addresses, keys, ids and times."""
    return re.sub(r"0x[0-9a-f]+|(?<=pid )\d+|(?<=QP )\d+|(?<=MR )\d+|\d+\.\d+", "N", " ".join(text.split()))


@pytest.mark.full
def test_the_readme_shows_the_demos_report():
    environment = {**os.environ, "RDMATRACE_BUILD": str(BUILD)}
    demo = output(ROOT / "buildlib/demo", env=environment)
    assert "CONNECT_REQUEST" in demo and "Nothing found wrong in 2 processes" in demo

    shown = re.search(r"error: remote-access:.*?Change: .*?\n", (ROOT / "README.md").read_text(), re.S)
    assert steady(shown[0]) in steady(demo)
