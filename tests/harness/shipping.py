# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What the tests of the manual, the installation and the packages share."""

import os
import re

from harness.commands import output
from harness.paths import ROOT
from harness.trace import PROGRAMS, babeltrace, standin_env

VERSION = re.search(r"project\(rdmatrace VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
PAGES = {path.stem: path for path in sorted((ROOT / "rdmatrace" / "man").glob("*.md"))}


def section(page, title):
    """A Markdown page's text from this heading to the next of its level; empty if it has none."""
    found = re.search(rf"^(#+) {title}\n(.*?)(?=^\1 |\Z)", page.read_text(), re.S | re.M)
    return found[2] if found else ""


def files_under(folder):
    return {
        os.path.relpath(os.path.join(parent, name), folder)
        for parent, _, names in os.walk(folder)
        for name in names
    }


def assert_traces(prefix, libdir, trace):
    """The tool under `prefix` traces a program, with both of its own libraries and no others."""
    program = PROGRAMS / "traffic", "--count", 20
    env = standin_env(LD_DEBUG="files", LD_DEBUG_OUTPUT=f"{trace}-loader")
    output(prefix / "bin/rdmatrace", "record", "-o", trace, "--", *program, env=env)
    log = "".join(path.read_text() for path in trace.parent.glob(f"{trace.name}-loader.*"))
    assert set(re.findall(r"calling init: (.*librdmatrace.*)", log)) == {
        f"{prefix}/{libdir}/librdmatrace.so",
        f"{prefix}/{libdir}/rdmatrace/librdmatrace-lttng.so",
    }
    assert babeltrace(trace / "lane").named("post_send").values("wr_id") == list(range(1, 21))
    assert len(babeltrace(trace / "lttng").named("mr_alloc")) == 2
