# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A trace of each released format opens, whole, and says what it said then.

tests/formats/N/trace.tar.xz is an rping and the demo's faulty program, recorded on Soft-RoCE with
--kernel. Never record one again: add a folder for a new format.
"""

import json
import re
import tarfile

import pytest

from harness.findings import report, serious
from harness.paths import ROOT
from harness.trace import rdmatrace

FORMATS = ROOT / "tests/formats"
CURRENT = int(re.search(r"define TRACE_FORMAT (\d+)", (ROOT / "events/events.h").read_text())[1])


@pytest.fixture(params=range(1, CURRENT + 1))
def stored(request, tmp_path):
    folder = FORMATS / str(request.param)
    with tarfile.open(folder / "trace.tar.xz") as archive:
        archive.extractall(tmp_path)
    return folder, tmp_path / "trace"


def as_another_release_declares_it(trace):
    """The same events, which can then only be read by their fields' names."""
    metadata = trace / "lane/metadata"
    metadata.write_text(metadata.read_text().replace("\tfields := struct {", "\tfields := struct  {"))


@pytest.mark.parametrize("by_name", [False, True], ids=["as-stored", "by-name"])
def test_a_stored_trace_reads_as_it_did(stored, by_name):
    folder, trace = stored
    if by_name:
        as_another_release_declares_it(trace)

    shown = rdmatrace("show", trace)
    assert shown.returncode == 0, shown.stderr
    assert shown.stdout == (folder / "show.txt").read_text()

    expected = json.loads((folder / "expected.json").read_text())
    totals = json.loads(rdmatrace("stat", "--json", trace).stdout)["totals"]
    assert {name: totals[name] for name in expected["totals"]} == expected["totals"]
    (error,) = serious(report(trace))
    assert error["kind"] == expected["kind"] and expected["words"] in error["summary"]


def test_a_newer_format_is_refused(stored):
    _, trace = stored
    metadata = trace / "lane/metadata"
    newer = f"rdmatrace_format = {CURRENT + 1};"
    metadata.write_text(re.sub(r"rdmatrace_format = \d+;", newer, metadata.read_text()))
    refused = rdmatrace("show", trace)
    assert refused.returncode == 2 and "use a newer rdmatrace" in refused.stderr
