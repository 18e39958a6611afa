# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
import contextlib

import pytest

from harness.sandbox import Sandbox


@pytest.fixture
def box(tmp_path):
    """A Sandbox in which the test is root, until it clears `box.root`."""
    with contextlib.closing(Sandbox(tmp_path)) as sandbox:
        yield sandbox


@pytest.fixture(params=["root", "user"])
def anyones_box(request, box):
    box.root = request.param == "root"
    return box
