# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Building tests/coverage/sites.c, and holding a trace's callers to the lines that it marks."""

import re

from harness.commands import output
from harness.paths import ROOT
from harness.trace import babeltrace

SOURCE = ROOT / "tests/coverage/sites.c"


def compile_sites(compiler, flags, folder):
    options = [*flags.split(), "-gdwarf-4", "-D_GNU_SOURCE", f"-I{ROOT}"]
    rig = ROOT / "tests/programs/rig.c"
    output(compiler, *options, "-o", folder / "sites", SOURCE, rig, "-libverbs")
    return folder / "sites"


def _source_lines(program, events, addr2line):
    """For each event, the first line of the program's own that its caller leads to."""
    bias = events.one("module", path=str(program)).bias
    called = [event for event in events if event.get("caller")]
    addresses = [hex(event.caller - bias - 1) for event in called]
    places = re.split(r"^0x\w+\n", output(addr2line, "-aie", program, *addresses), flags=re.M)
    for event, place in zip(called, places[1:]):
        for line in re.findall(r"sites\.c:(\d+)", place)[:1]:
            yield int(line), event.kind


def check_sites(program, trace, optimised, addr2line="addr2line"):
    marks = [re.search(r"/\* is (\w+)( if optimised)? \*/", line) for line in SOURCE.open()]
    expected = {(n, m[1]) for n, m in enumerate(marks, 1) if m and (optimised or not m[2])}
    assert expected and set(_source_lines(program, babeltrace(trace), addr2line)) == expected
