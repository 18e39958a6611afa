# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The preload library and test programs, cross-built and run by qemu-user under our recorder."""

import json
import platform

import pytest

from harness.commands import output
from harness.libraries import build
from harness.paths import ROOT
from harness.sandbox import CLOCKSOURCE
from harness.sites import check_sites, compile_sites
from harness.standin_verbs import SCENARIOS, check_trace
from harness.trace import babeltrace, totals

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(platform.machine() != "x86_64", reason="the other tests run on arm64 here"),
]

TRIPLET = "aarch64-linux-gnu"
TARGETS = """rt_preload rt_probes standin_mlx5 standin_efa traffic every-verb loader
    coverage-plugin""".split()


class Arm64:
    def __init__(self, folder):
        root = output(ROOT / "buildlib/arm64-sysroot").strip()
        self.libraries = f"{root}/usr/lib/{TRIPLET}:{root}/lib/{TRIPLET}"
        self.compile = f"-isystem {root}/usr/include -isystem {root}/usr/include/{TRIPLET}"
        self.link = f"-L{root}/usr/lib/{TRIPLET} -Wl,-rpath-link,{self.libraries}"
        self.build = build(
            folder,
            "-DCMAKE_SYSTEM_NAME=Linux",
            f"-DCMAKE_C_COMPILER={TRIPLET}-gcc",
            f"-DCMAKE_C_FLAGS={self.compile}",
            *(f"-DCMAKE_{kind}_LINKER_FLAGS={self.link}" for kind in ("EXE", "SHARED", "MODULE")),
            "-DCMAKE_SKIP_RPATH=ON",
            targets=TARGETS,
            # The command is not built, so the libraries that only it needs may be this machine's.
            PKG_CONFIG_PATH=f"{root}/usr/lib/{TRIPLET}/pkgconfig",
        )
        self.consumer = folder / "consumer"
        consumer = f"{root}/usr/lib/{TRIPLET}/lttng/libexec/lttng-consumerd"
        qemu = f"qemu-aarch64 -L /usr/{TRIPLET} -E LD_LIBRARY_PATH={self.libraries}"
        self.consumer.write_text(f'#!/bin/sh\nexec {qemu} {consumer} "$@"\n')
        self.consumer.chmod(0o755)

    def command(self, program, *arguments, traced=True):
        tests = self.build / "tests"
        path = f"LD_LIBRARY_PATH={tests}/standin:{tests}/lib:{self.libraries}"
        preload = f"LD_PRELOAD={self.build}/lib/librdmatrace.so" if traced else "LD_PRELOAD="
        qemu = ["qemu-aarch64", "-L", f"/usr/{TRIPLET}", "-E", path, "-E", preload]
        return [*qemu, tests / "bin" / program, *arguments]


@pytest.fixture(scope="module")
def arm64(tmp_path_factory):
    return Arm64(tmp_path_factory.mktemp("arm64"))


@pytest.fixture
def box(box, arm64, monkeypatch):
    # The emulated counter is not the recorder's, so both must use the system's clock.
    box.pretend(CLOCKSOURCE, "hpet")
    # LTTng lays its rings out differently on each architecture.
    monkeypatch.setenv("LTTNG_CONSUMERD64_BIN", str(arm64.consumer))
    return box


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_call_is_recorded_once(arm64, box, scenario):
    box.record(*arm64.command("every-verb", scenario))
    check_trace(scenario, box.trace)


@pytest.mark.parametrize("options", [[], ["--lttng-only"]], ids=["default", "lttng-only"])
def test_traffic_of_known_counts(arm64, box, options):
    traffic = "--count 5000 --threads 2 --opcode send --chain 4 --extended".split()
    told = json.loads(box.record(*arm64.command("traffic", *traffic), options=options).stdout)
    counted = totals(box.trace)
    assert counted["sends"] == 10000 and not counted["lost_events"]
    assert all(counted[key] == told[key] for key in ("receives", "completions", "bytes_sent"))


@pytest.mark.parametrize("scenario", ["dlsym", "dlvsym", "local", "probes", "pending-error"])
def test_loader(arm64, box, scenario):
    untraced = box.run(*arm64.command("loader", scenario, traced=False)).stdout
    assert box.record(*arm64.command("loader", scenario)).stdout == untraced
    assert bool(babeltrace(box.trace).named("mr_alloc")) == (scenario != "probes")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_call_sites_are_the_programs_lines(arm64, box, level):
    program = compile_sites(f"{TRIPLET}-gcc", f"{level} {arm64.compile} {arm64.link}", box.folder)
    box.record(*arm64.command(program))
    check_sites(program, box.trace, optimised=level != "-O0", addr2line=f"{TRIPLET}-addr2line")
