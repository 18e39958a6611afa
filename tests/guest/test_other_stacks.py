# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's own test suite, a newer rdma-core, and iWARP."""

import gzip
import re
from pathlib import Path

import pytest

from harness.guest import Guest
from harness.libraries import NEWER_RELEASE, build, newer_rdma_core
from harness.scripts import rping
from harness.trace import babeltrace, totals
from harness.verbs import ANY_DEVICE, EVERY_VERB
from harness.workloads import WORKLOADS, record_in

pytestmark = pytest.mark.full

UPSTREAM_TESTS = Path("/usr/share/doc/rdma-core/tests")
# It races with the traffic that it starts, and fails now and then untraced.
UNRELIABLE = "test_resize_cq"


def test_rdma_cores_own_suite_gives_the_same_results(share, tmp_path):
    suite = tmp_path / "tests"
    suite.mkdir()
    for file in UPSTREAM_TESTS.glob("*.py*"):
        read = gzip.open if file.suffix == ".gz" else open
        with read(file, "rb") as source:
            (suite / file.name.removesuffix(".gz")).write_bytes(source.read())
    script = f"cp -r {suite} /tmp && /usr/bin/python3 /tmp/tests/run_tests.py --dev rxe0 --gid 1 -v 2>&1 || :"
    with Guest(share, kernel="6.12") as guest:
        untraced = guest.run(script, timeout=600).stdout
        traced = record_in(guest, tmp_path / "trace", script, timeout=600)

    def results(log):
        found = re.findall(
            r"^(test_\w+) \((\S+)\).*? \.\.\. .*?(ok$|skipped|FAIL$|ERROR$)", log, re.M | re.S
        )
        assert len(found) == int(re.search(r"^Ran (\d+) tests", log, re.M)[1])
        return {place: result for name, place, result in found if name != UNRELIABLE}

    assert results(traced.stdout) == results(untraced)
    assert list(results(untraced).values()).count("ok") >= 80
    counted = totals(traced.path)
    assert counted["sends"] > 1000 and not counted["lost_events"]
    assert counted["mr_registered"] == counted["mr_deregistered"] > 50


def check_rping(events, library):
    assert len(events.named("post_send")) == 18 and len(events.named("mr_alloc")) == 7
    assert len(events.named("cm_event_handler", event="ESTABLISHED")) == 2
    assert any(library in path for path in events.named("module").values("path"))


def test_one_binary_traces_a_newer_rdma_core(guest, tmp_path):
    prefix = newer_rdma_core()
    lines = [f"set -e; export PATH={prefix}/bin:$PATH LD_LIBRARY_PATH={prefix}/lib"]
    lines += [rping(guest.address), WORKLOADS["rc_pingpong-extended"], WORKLOADS["rdma_server"]]
    lines += [f"{EVERY_VERB} {scenario}" for scenario in ANY_DEVICE]
    events = record_in(guest, tmp_path / "trace", "\n".join(lines)).events
    verbs = {path for path in events.named("module").values("path") if "/libibverbs.so" in path}
    assert len(verbs) == 1 and f".{NEWER_RELEASE}." in verbs.pop()
    check_rping(events.of_process("rping -"), str(prefix))
    assert len(events.of_process("-N 192").named("post_send")) == 24
    assert events.of_process("rdma_client").one("cm_resolve_addr").dstaddr == "192.0.2.1:7471"
    for scenario, check in ANY_DEVICE.items():
        check(events.of_process(f"verb {scenario}"))


def test_build_on_newer_headers_runs_on_the_installed_release(guest, tmp_path):
    headers = tmp_path / "include"
    headers.mkdir()
    for folder in "infiniband", "rdma":
        (headers / folder).symlink_to(newer_rdma_core() / "include" / folder)
    built = build(
        tmp_path / "build", f"-DCMAKE_C_FLAGS=-isystem {headers}", "-DRDMATRACE_TESTS=OFF"
    )
    (tmp_path / "script").write_text(f"{rping(guest.address)}\n{EVERY_VERB} extended")
    guest.run(f"{built}/bin/rdmatrace record -o trace -- bash script", cwd=tmp_path)
    events = babeltrace(tmp_path / "trace")
    check_rping(events.of_process("rping -"), str(built))
    ANY_DEVICE["extended"](events.of_process("verb extended"))


def test_rping_over_iwarp(share, tmp_path):
    with Guest(share, siw=True) as guest:
        events = record_in(guest, tmp_path / "trace", rping(guest.siw_address)).events
    check_rping(events, "libsiw")
    assert events.named("cm_id_attach").values("devname") == ["siw0"] * 3
    assert set(events.named("device_open").rows("name transport")) == {("siw0", "IWARP")}
    assert len(events.named("completion", status="SUCCESS")) == 30
    # iWARP has no such message.
    assert not events.named("cm_send_rtu")
