# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each faulty program gets its kind of finding, with the numbers that the program itself states."""

import re
import shutil

import pytest

from harness.faults import play_script, read_facts
from harness.findings import report, serious, words
from harness.guest import Guest
from harness.trace import rdmatrace
from harness.workloads import every_workload

REQUEST = "{OPCODE} wr_id {WR_ID} from {site}"

# What the one finding must say, given both ends, as templates over the program's facts.
SAYS = {
    "peer-unreachable.wrong-qp": [REQUEST, "sent to QP {dest_qp_num}", "is QP {server_qp_num}",
                                  "never got through"],
    "peer-unreachable.wrong-gid": [REQUEST, "GID {dest_gid}", "QP {server_qp_num}"],
    "peer-unreachable.destroyed": [REQUEST, "destroyed at {destroy_site}", "got through before"],
    "peer-unreachable.psn": [REQUEST, "expects rq_psn {rq_psn}"],
    "remote-access.qp-flags": [REQUEST, "QP {server_qp_num} of", "qp_access_flags are 0"],
    "cq-overrun.receiver": ["holds {server_cqe} completions", REQUEST],
    "no-receive.never": [REQUEST, "QP {server_qp_num}", "queue was empty", "0.64 ms"],
    "no-receive.late": [REQUEST, "QP {server_qp_num}", "{timer_ms}.36 ms"],
    "mtu-mismatch.large": [REQUEST, "{client_mtu} bytes at this end and {server_mtu} at"],
    "length-mismatch.send": [REQUEST, "carries {length:,} bytes", "holds {receive_length:,} bytes"],
    "remote-access.past-end": [REQUEST, "ends {bytes_past_end:,} byte", "pid {server_pid}",
                               "registered at {target_site}"],
    "remote-access.deregistered": [REQUEST, "deregistered at {deregister_site}"],
    "remote-access.no-right": [REQUEST, "needs IBV_ACCESS_{missing_right}", "{target_site}"],
    "remote-access.other-pd": [REQUEST, "another protection domain", "0x{target_key:x}"],
    "local-access.past-end": [REQUEST, "ends {bytes_past_end:,} byte", "at {target_site}"],
    "local-access.deregistered": [REQUEST, "deregistered at {deregister_site}"],
    "local-access.no-right": [REQUEST, "needs IBV_ACCESS_LOCAL_WRITE", "{target_site}"],
    "local-access.other-pd": [REQUEST, "another protection domain", "0x{target_key:x}"],
    "qp-modify-refused.no-grh": ["{site}", "is_global is 0", "index 1 is ::ffff:192.0.2.1"],
    "qp-modify-refused.missing-bit": ["{site}", "lacks IBV_QP_{field}"],
    "qp-modify-refused.skipped-state": ["{site}", "{skipped_state} was skipped"],
    "qp-modify-refused.empty-gid": ["{site}", "sgid_index {sgid_index} is an empty", "{usable_gid}"],
    "qp-modify-refused.no-route": ["{site}", "{dest_gid} cannot be reached", "ETIMEDOUT"],
    "qp-create-refused.depth": ["{site}", "{field} is {value}", "allows {limit}"],
    "qp-create-refused.sges": ["{site}", "{field} is {value}", "allows {limit}"],
    "mr-refused.read-only": ["{site}", "0x{addr:x}", "{length:,} bytes", "read-only"],
    "mr-refused.unmapped": ["{site}", "0x{addr:x}", "not mapped"],
    "mr-refused.flags": ["{site}", "IBV_ACCESS_REMOTE_WRITE needs IBV_ACCESS_LOCAL_WRITE"],
    "memlock-limit.second-mr": ["{site} asked for {length:,} bytes", "with {pinned:,} bytes",
                                "allows {limit:,} bytes"],
    "object-busy.pd": ["{site}", "{client_mr_length:,} bytes, registered at {mr_site}", "{qp_site}"],
    "object-busy.cq": ["{site}", "QP {client_qp_num} (RC, created at {qp_site})"],
    "send-queue-full.chain": ["{site}", "granted depth of {granted}", "posted {posted} requests"],
    "cq-overrun.silent": ["holds {granted} completions, and {posted} were owed",
                          "for {vanished} signaled send", "{site}"],
    "cq-overrun.event": ["holds {granted} completions, and {posted} were owed", "CQ_ERR"],
    "lost-wakeup.send": ["ibv_get_cq_event at {site}", "armed at {arm_site}, and no poll followed",
                         "wr_id {WR_ID} from {post_site}"],
    "lost-wakeup.receive": ["ibv_get_cq_event at {site}", "receive wr_id {receive_wr_id}"],
    "unacked-events.cq": ["ibv_destroy_cq at {site}", "{fetched} events fetched and {acked} acked"],
    "unacked-events.cq-too-often": ["{site}", "{fetched} events fetched and {acked} acked"],
    "unacked-events.cm": ["rdma_destroy_id at {site}", "{event} was fetched at {fetch_site}"],
    "stuck-request.drained": ["wr_id {WR_ID} from {post_site}", "in state {qp_state}"],
    "used-after-fork.post": ["child pid {child_pid}", "parent, pid {client_pid}", "{site}"],
    "leak.mrs": ["{count:,} MRs, {bytes:,} bytes", "registered at {site}"],
    "leak.qps": ["{count:,} QPs created at {site}"],
    "hot-registration.loop": ["registered at {site}", "{count:,} times", "% of the run"],
    "cm-rejected.no-listener": ["{connect_site}, to {address}:{port}", "reason 8", "no listener"],
    "cm-rejected.refused": ["{address}:{port}", "reason 28", "rdma_reject at {reject_site}"],
    "cm-rejected.after-failure": ["reason 28", "{failed_call} at {failure_site} failed with EINVAL"],
    "cm-unresolved.no-device": ["{resolve_site}", "{address}", "ENODEV", "eth0 ({device})"],
    "slow-cm-handler.held": ["{event}, fetched at {fetch_site}, was held for"],
    "slow-cm-handler.never-read": ["{address}:{port}, from {listen_site}, never fetched"],
    "device-removed.listener": ["{device} was removed", "1 CQ, 1 MR, 1 QP, 1 CM id"],
    "mad-timeout.get": ["class 0x{class:02x}", "attribute 0x{attribute:04x}", "{dest_gid}", "{site}"],
}  # fmt: skip

# True findings that a scenario has besides its own.
ALSO = {"cm-rejected.after-failure": ["qp-create-refused"], "leak.mrs": ["hot-registration"]}

# With one end's trace alone: the kind, or None for no error or warning, and what it must say.
ALONE = {
    "peer-unreachable.wrong-qp": {"client": ("peer-unreachable", REQUEST, "QP {dest_qp_num}"),
                                  "server": (None,)},
    "peer-unreachable.destroyed": {"client": ("peer-unreachable", "got through before")},
    "no-receive.never": {"client": ("no-receive", REQUEST, "QP {server_qp_num}")},
    "no-receive.late": {"client": ("no-receive", REQUEST, "likely"), "server": (None,)},
    "mtu-mismatch.large": {"client": ("mtu-mismatch", REQUEST, "likely", "{client_mtu} bytes")},
    "length-mismatch.send": {"client": ("length-mismatch", "{length:,} bytes, likely"),
                             "server": ("length-mismatch", "holds {receive_length:,} bytes")},
    "remote-access.past-end": {"client": ("remote-access", REQUEST, "0x{target_key:x}", "Candidates")},
    "local-access.past-end": {"client": ("local-access", "ends {bytes_past_end:,} byte")},
    "cm-rejected.after-failure": {"client": ("cm-rejected", "reason 28", "Candidates"),
                                  "server": ("cm-rejected", "{failure_site}")},
    "healthy.disconnect": {"client": (None,), "server": (None,)},
    "healthy.second-try": {"client": (None,), "server": (None,)},
}  # fmt: skip

QUICK = [
    "traces: peer-unreachable.wrong-qp",
    "processes: peer-unreachable.destroyed --extended --opcode send",
    "threads: qp-modify-refused.no-grh",
    "threads: qp-modify-refused.missing-bit",
    "traces: remote-access.past-end --behind 150",
    "processes: remote-access.deregistered --extended --opcode read --wr-id 0x123456789a",
    "threads: remote-access.no-right --opcode atomic",
    "threads: local-access.past-end --ahead 4 --excess 1",
    "threads: local-access.deregistered --extended --opcode send",
    "threads: cm-rejected.no-listener",
    "traces: cm-rejected.after-failure",
    "threads: cm-unresolved.no-device",
    "threads: slow-cm-handler.held",
    "threads: memlock-limit.second-mr",
    "threads: mr-refused.read-only",
    "threads: lost-wakeup.send",
    "traces: no-receive.never",
    "processes: no-receive.late --extended",
    "threads: leak.mrs",
    "threads: object-busy.pd",
    "threads: send-queue-full.chain --extended",
    "traces: mtu-mismatch.large",
    "traces: length-mismatch.send",
    "threads: used-after-fork.post",
    "threads: hot-registration.loop",
    "threads: cq-overrun.silent",
    "threads: unacked-events.cq",
    "threads: qp-create-refused.depth",
    "threads: device-removed.listener",
    "threads: stuck-request.drained --extended",
    "threads: mad-timeout.get",
    "traces: healthy.disconnect",
    "threads: healthy.inline-probe",
    "traces: healthy.second-try",
    "threads: healthy.unsignaled",
    "threads: healthy.parked-cq",
]

VARIANTS = [
    "traces: peer-unreachable.destroyed --opcode read",
    "processes: peer-unreachable.wrong-gid --extended",
    "traces: no-receive.late",
    "threads: no-receive.never --opcode write_imm --ahead 2 --extended",
    "threads: mtu-mismatch.large --client-mtu 256 --server-mtu 1024 --opcode write_imm",
    "threads: length-mismatch.send --extended --size 64 --excess 1 --ahead 3",
    "traces: remote-access.past-end --opcode write_imm --size 100000 --ahead 2",
    "threads: remote-access.past-end --opcode atomic --extended",
    "processes: remote-access.past-end --opcode read --size 1 --excess 1 --hang",
    "traces: remote-access.no-right --opcode read --extended",
    "traces: local-access.past-end --opcode read --extended --behind 40",
    "processes: local-access.other-pd --opcode send --ahead 2",
    "processes: lost-wakeup.receive --extended",
    "processes: cq-overrun.silent --extended --count 100 --opcode send",
    "processes: used-after-fork.post --extended",
    "traces: slow-cm-handler.never-read",
    "traces: cm-rejected.refused",
    "threads: leak.qps --count 20",
    "threads: memlock-limit.second-mr --size 1048576",
    "threads: healthy.parked-cm",
    "traces: healthy.unsignaled --opcode send --extended",
    "processes: healthy.plain --hang",
]
VARIANTS += [f"threads: {name}" for name in SAYS if not any(name in c for c in QUICK + VARIANTS)]

# There a bad source gives only flushes, also for the good requests ahead of it.
ON_6_12 = [
    "threads: local-access.past-end --ahead 4",
    "traces: local-access.deregistered --opcode send --ahead 2 --extended",
    "threads: length-mismatch.send",
    "threads: remote-access.no-right",
    "threads: cq-overrun.silent",
]

# Working programs do have faults. These two destroy objects in the wrong order, and ignore EBUSY.
TRUE_FAULTS = {
    "fio": ["ibv_destroy_cq .* still used by 1 QP", "ibv_dealloc_pd .* still used by 3 MRs"],
    "qperf": ["ibv_dealloc_pd .* still used by 1 MR"],
    "mads": ["a Get of class 0x09"],
}

OPCODES = {"write": "RDMA_WRITE", "write_imm": "RDMA_WRITE_WITH_IMM", "read": "RDMA_READ",
           "send": "SEND", "atomic": "ATOMIC_FETCH_AND_ADD"}  # fmt: skip


def play(guest, folder, case):
    layout, arguments = case.split(": ")
    guest.run(play_script(arguments, layout), cwd=folder)
    facts = read_facts(folder)
    wr_id = facts.get("wr_id", 0)
    facts["WR_ID"] = wr_id if wr_id < 2**32 else hex(wr_id)
    facts["OPCODE"] = OPCODES[facts["opcode"]]
    return facts


def check(document, facts, kind, *templates):
    findings = [f for f in serious(document) if f["kind"] not in ALSO.get(facts["scenario"], [])]
    assert [f["kind"] for f in findings] == ([kind] if kind else []), findings
    assert document["coverage"]["lost_events"] == 0
    for template in templates:
        assert template.format(**facts) in words(findings[0])
    return findings


def check_case(guest, folder, case):
    facts = play(guest, folder, case)
    name = facts["scenario"]
    kind = None if name.startswith("healthy") else name.split(".")[0]
    traces = [path for path in folder.iterdir() if path.is_dir()]
    findings = check(report(*traces), facts, kind, *SAYS.get(name, []))
    if facts.get("other_flushes"):
        flushes = facts["other_flushes"] + (facts["status"] == 5)
        assert re.search(rf"; (the )?{flushes} (errors?|requests?) ", findings[0]["summary"])
    if "held_ms" in facts:
        held = re.search(r"held for ([\d.]+) (m?s)", findings[0]["summary"])
        assert float(held[1]) * (1 if held[2] == "ms" else 1000) >= facts["held_ms"]
    if len(traces) == 2:
        for end, expected in ALONE.get(name, {}).items():
            check(report(folder / end), facts, *expected)


@pytest.mark.parametrize(
    "case", QUICK + [pytest.param(case, marks=pytest.mark.full) for case in VARIANTS]
)
def test_fault(guest, tmp_path, case):
    check_case(guest, tmp_path, case)


@pytest.fixture(scope="module")
def newer_guest(share):
    with Guest(share, kernel="6.12") as running:
        yield running


@pytest.mark.full
@pytest.mark.parametrize("case", ON_6_12)
def test_fault_on_a_newer_kernel(newer_guest, tmp_path, case):
    check_case(newer_guest, tmp_path, case)


@pytest.mark.parametrize("name", every_workload())
def test_working_program(recorded, name):
    summaries = [finding["summary"] for finding in serious(report(recorded(name).path))]
    assert len(summaries) == len(TRUE_FAULTS.get(name, [])), summaries
    for summary, pattern in zip(summaries, TRUE_FAULTS.get(name, [])):
        assert re.search(pattern, summary)


def test_text_and_a_cut_trace(guest, tmp_path):
    facts = play(guest, tmp_path, "threads: remote-access.past-end --warm-up 500")
    whole, cut = tmp_path / "both", tmp_path / "cut"
    headline = "error: remote-access: " + REQUEST.format(**facts)
    result = rdmatrace("report", whole)
    assert (result.returncode, result.stderr) == (1, "")
    assert result.stdout.startswith(headline)
    assert headline in (tmp_path / "both.err").read_text()

    shutil.copytree(whole, cut)
    stream = max((cut / "lane").glob("stream_*"), key=lambda path: path.stat().st_size)
    stream.write_bytes(stream.read_bytes()[: stream.stat().st_size // 2])
    document = report(cut)
    assert serious(document) == []
    assert 0 < document["coverage"]["requests"] < 500
    assert any(stream.name in spot for spot in document["coverage"]["blind_spots"])
