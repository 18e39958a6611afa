# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The unit and native tests again, on builds made with each sanitizer."""

import os
import sys

import pytest

from harness.commands import output
from harness.paths import BUILD, ROOT

FLAGS = {
    "asan": "-fsanitize=address,undefined -fno-sanitize-recover=all",
    "tsan": "-fsanitize=thread",
}
# Only a traced process has threads.
TESTS = {
    "asan": ["tests/native"],
    "tsan": [f"tests/native/test_{name}.py" for name in ("exact", "harmless", "late_start")],
}


@pytest.mark.full
@pytest.mark.parametrize("name", FLAGS)
def test_clean_under_sanitizer(name, tmp_path):
    build, reports = BUILD / name, tmp_path / "reports"
    reports.mkdir()
    flags = ["-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_C_FLAGS=-O1 -g1 {FLAGS[name]}"]
    output("cmake", "-S", ROOT, "-B", build, "-GNinja", *flags)
    output("cmake", "--build", build)

    # A report goes to a file, so that it is seen whichever process makes it.
    log = f"log_path={reports}/report"
    env = os.environ | {
        "RDMATRACE_BUILD": str(build),
        "ASAN_OPTIONS": f"{log}:verify_asan_link_order=0",
        "UBSAN_OPTIONS": log,
        "TSAN_OPTIONS": f"{log}:suppressions={ROOT}/tests/sanitizers/races:die_after_fork=0",
    }
    try:
        output("ctest", "--test-dir", build, "--output-on-failure", env=env)
        options = ["-q", "-m", "not unsanitized", f"--basetemp={tmp_path}/tests"]
        output(sys.executable, "-m", "pytest", *TESTS[name], *options, cwd=ROOT, env=env)
    finally:
        lines = [line for report in reports.iterdir() for line in report.read_text().splitlines()]
        # In a forked child, LeakSanitizer remarks on the threads that only the parent has.
        assert not "\n".join(line for line in lines if "was not suspended" not in line)
