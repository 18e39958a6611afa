# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`rdmatrace check` on what this machine can be made to lack."""

import shutil
import subprocess

from harness.check import checks
from harness.paths import LIB
from harness.trace import PRELOAD, RDMATRACE, rdmatrace


def check(command=RDMATRACE, **keywords):
    argv = [command, "check", "--json"]
    return checks(subprocess.run(argv, capture_output=True, text=True, **keywords))


def test_the_text_says_what_the_json_does():
    found, text = check(), rdmatrace("check").stdout
    assert found["library"]["found"] == str(PRELOAD)
    for name in "library", "probes", "lttng", "babeltrace2":
        assert found[name]["status"] == "ok"
    lines = [" ".join(line.split()) for line in text.splitlines()]
    for name, entry in found.items():
        assert f"{entry['status']} {name} {entry['found']}" in lines
        assert not entry["remedy"] or f"-> {entry['remedy']}" in lines
    assert rdmatrace("check", "DIR").returncode == 2


def test_no_lttng():
    lttng = check(env={"PATH": "/nonexistent"})["lttng"]
    assert lttng["status"] == "missing" and "lttng-tools" in lttng["remedy"]


def test_a_broken_installation(tmp_path):
    (tmp_path / "bin").mkdir()
    command = shutil.copy(RDMATRACE, tmp_path / "bin")
    assert check(command)["library"]["status"] == "missing"

    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / PRELOAD.name).write_text("not a library")
    assert check(command)["library"]["status"] == "missing"

    shutil.copy(PRELOAD, tmp_path / "lib")
    found = check(command)
    assert (found["library"]["status"], found["probes"]["status"]) == ("ok", "limited")

    (tmp_path / "lib" / "rdmatrace").mkdir()
    probes = (LIB / "rdmatrace" / "librdmatrace-lttng.so").read_bytes()
    needy = probes.replace(b"liblttng-ust.so.1\0", b"liblttng-ust.so.X\0")
    (tmp_path / "lib" / "rdmatrace" / "librdmatrace-lttng.so").write_bytes(needy)
    assert "liblttng-ust.so.X => not found" in check(command)["probes"]["found"]
