# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Tracing a program that was started under a bare LD_PRELOAD with nothing recording."""

import signal

from harness.findings import report
from harness.running import running
from harness.sandbox import TRAFFIC
from harness.trace import PRELOAD, RDMATRACE, babeltrace, rdmatrace


def attach_argv(path, pid, *options):
    return [RDMATRACE, "record", "-o", path, "--pid", pid, *options]


def preloaded(*options):
    command = [TRAFFIC, "--pause-before", *options]
    return running(command, LD_PRELOAD=str(PRELOAD), STANDIN_CHECK_KEYS="1")


def test_the_trace_begins_with_the_live_objects(tmp_path):
    path = tmp_path / "trace"
    with preloaded("--count", 50, "--overrun", 77) as program, preloaded() as bystander:
        program.wait_for("paused")
        bystander.wait_for("paused")
        with running(attach_argv(path, program.pid)) as recorder:
            recorder.wait_for("recording;")
            for each in bystander, program:
                each.resume()
                each.finish()
            recorder.finish()
    assert recorder.returncode == 0 and "77 bytes past the MR" in recorder.messages

    events = babeltrace(path)
    own = [event for event in events if event.proc]
    assert {event.pid for event in own} == {program.pid}
    kinds = [event.kind for event in own]
    state = kinds[: kinds.index("state_end")]
    assert state[:2] == ["state_begin", "process_start"] and "post_send" not in state
    assert [state.count(kind) for kind in ("mr_alloc", "qp_create", "qp_modify")] == [2, 2, 6]
    assert events.named("post_send").values("wr_id") == list(range(1, 52))
    (finding,) = report(path)["findings"]
    assert finding["kind"] == "remote-access" and "registered at rig.c" in finding["summary"]


def test_a_process_can_be_recorded_again_and_runs_on(tmp_path):
    with preloaded("--count", 5) as program:
        program.wait_for("paused")
        for name in "first", "second":
            with running(attach_argv(tmp_path / name, program.pid, "--events=mr")) as recorder:
                recorder.wait_for("recording;")
                recorder.send_signal(signal.SIGINT)
                recorder.finish()
            assert len(babeltrace(tmp_path / name).named("mr_alloc")) == 2
        program.resume()
        assert program.finish()["completions"] == 5


def test_a_process_without_the_library_is_refused(tmp_path):
    with running(["sleep", 60]) as program:
        result = rdmatrace("record", "-o", tmp_path / "trace", "--pid", program.pid)
    assert result.returncode == 125 and "LD_PRELOAD=librdmatrace.so" in result.stderr
    assert not (tmp_path / "trace").exists()
