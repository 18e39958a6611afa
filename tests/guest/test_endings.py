# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Crashes, dead peers and hangs are named; sound programs that end the same way are not blamed."""

import pytest

from harness.faults import play_script, read_facts
from harness.findings import report, serious, words
from harness.trace import rdmatrace

REQUEST = "wr_id {wr_id} from {site}"
STOPPED = "the command was stopped by SIGTERM; no RDMA fault was found"

# The first finding's severity, and what it must say. A healthy scenario has only notes.
SAYS = {
    "command-failed.crash": ("warning", "killed by SIGSEGV; no RDMA fault was found", REQUEST),
    "healthy.idle": ("note", STOPPED, "found it empty", "1 receive posted"),
    "futile-wait.unsignaled": ("warning", REQUEST, "QP {client_qp_num}", "IBV_SEND_SIGNALED"),
    "healthy.unsignaled-tail": ("note", STOPPED, "1 unsignaled send", REQUEST),
    "futile-wait.wrong-cq": ("warning", "wrong CQ", REQUEST, "QP {client_qp_num}"),
    "healthy.spare-cq": ("note", STOPPED, "left with no request"),
    "futile-wait.plain-write": ("warning", REQUEST, "QP {client_qp_num}", "WRITE_WITH_IMM"),
    "healthy.write-beside": ("note", STOPPED, "sent nothing that consumes a receive"),
    "lost-wakeup.poll": ("warning", "not armed again", "from {receive_site}"),
    "healthy.poll": ("note", STOPPED),
    "stuck-request.rd-atomic": ("error", REQUEST, "max_rd_atomic of 0"),
    "healthy.rd-atomic": ("note", STOPPED),
    "peer-died.request": ("error", "pid {server_pid} (faults) ended abruptly", "pid {client_pid}",
                          "sent 2 messages and received 1"),
    "healthy.client-leaves": ("note", "pid {client_pid} (faults) ended abruptly"),
    "peer-unreachable.killed": ("error", REQUEST, "pid {server_pid}", "process ended abruptly"),
    "healthy.pool": ("note", "32 MRs", "as a pool"),
    "cm-rejected.killed": ("error", "pid {server_pid} (faults) ended abruptly", "why that process"),
    "cm-rejected.only-bound": ("error", "pid {client_pid} (faults) had bound", "rdma_listen"),
    "cm-rejected.no-htons": ("error", "Port {swapped_port} is {port}", "htons"),
}  # fmt: skip

QUICK = [
    "threads: command-failed.crash",
    "threads: healthy.idle",
    "threads: futile-wait.unsignaled",
    "processes: peer-died.request",
    "traces: healthy.client-leaves",
    "threads: lost-wakeup.poll",
]

FULL = [
    "threads: futile-wait.unsignaled --extended",
    "threads: healthy.unsignaled-tail",
    "threads: futile-wait.wrong-cq",
    "threads: healthy.spare-cq",
    "traces: futile-wait.plain-write",
    "traces: healthy.write-beside",
    "traces: lost-wakeup.poll --extended",
    "traces: healthy.poll",
    "threads: stuck-request.rd-atomic",
    "threads: stuck-request.rd-atomic --opcode atomic --extended",
    "threads: healthy.rd-atomic",
    "traces: peer-died.request --extended",
    "processes: healthy.client-leaves",
    "traces: peer-unreachable.killed",
    "threads: healthy.pool",
    "traces: cm-rejected.killed",
    "threads: cm-rejected.only-bound",
    "threads: cm-rejected.no-htons",
]


def play(guest, folder, case):
    layout, arguments = case.split(": ")
    guest.run(play_script(arguments, layout), cwd=folder)
    return read_facts(folder), [path for path in folder.iterdir() if path.is_dir()]


@pytest.mark.parametrize(
    "case", QUICK + [pytest.param(case, marks=pytest.mark.full) for case in FULL]
)
def test_ending(guest, tmp_path, case):
    facts, traces = play(guest, tmp_path, case)
    kind = facts["scenario"].split(".")[0]
    severity, *templates = SAYS[facts["scenario"]]
    document = report(*traces)
    assert [f["kind"] for f in serious(document)] == ([] if kind == "healthy" else [kind])
    first = document["findings"][0]
    assert first["severity"] == severity
    for template in templates:
        assert template.format(**facts) in words(first)
    # One end alone proves nothing about the other.
    for trace in traces if len(traces) == 2 and kind in ("healthy", "peer-died") else []:
        assert serious(report(trace)) == []


@pytest.mark.full
def test_half_a_recording_says_so(guest, tmp_path):
    _, (trace,) = play(guest, tmp_path, "threads: healthy.plain")
    assert "lane folder" in rdmatrace("report", trace / "lttng").stdout
    assert "Not seen" not in rdmatrace("report", trace).stdout
