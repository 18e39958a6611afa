# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The flight recorder, and the cap on a trace's size."""

import signal
import subprocess
from pathlib import Path

import pytest

from harness.findings import report
from harness.running import running
from harness.sandbox import TRAFFIC
from harness.trace import babeltrace, rdmatrace, record, record_argv, totals

CHECK_KEYS = {"STANDIN_CHECK_KEYS": "1"}
# Lossless, so that what the window holds does not depend on how busy the machine is.
SMALL = ["--flight=64K", "--lossless"]


def findings(path):
    return report(path)["findings"]


def snapshots(events):
    return events.named("recording_note", note="SNAPSHOT").values("text")


def files_in(path):
    return [each for each in path.rglob("*") if each.is_file()]


def is_a_run(numbers):
    return numbers == list(range(numbers[0], numbers[-1] + 1))


@pytest.mark.parametrize("api", [[], ["--extended"], ["--signal-every", 16, "--qps", 3]], ids=str)
def test_healthy_traffic_writes_nothing(tmp_path, api):
    path = tmp_path / "trace"
    command = [TRAFFIC, "--count", 20000, "--opcode", "send", "--pause-after", *api]
    with running(record_argv(path, command, [*SMALL, "--stall=0.1"])) as recorder:
        recorder.wait_for("paused")
        # Long enough for a review of the queues, which are owed nothing.
        with pytest.raises(subprocess.TimeoutExpired):
            recorder.wait(1)
        assert not files_in(path)
        recorder.resume()
        recorder.finish()
    assert recorder.returncode == 0 and "nothing went wrong" in recorder.messages
    assert not path.exists()


@pytest.mark.parametrize("count", [50_000, pytest.param(50_000_000, marks=pytest.mark.full)])
def test_an_error_is_explained_by_objects_from_before_the_window(tmp_path, count):
    path = tmp_path / "trace"
    record(path, TRAFFIC, "--count", count, "--overrun", 3217, options=SMALL, env=CHECK_KEYS)

    (finding,) = findings(path)
    assert finding["kind"] == "remote-access"
    assert f"wr_id {count + 1} " in finding["summary"]
    assert "3,217 bytes past the MR" in finding["summary"] and "rig.c:" in finding["summary"]
    events = babeltrace(path)
    wr_ids = events.named("post_send").values("wr_id")
    assert wr_ids[0] > count // 2 and wr_ids[-1] == count + 1 and is_a_run(wr_ids)
    assert len(events.named("mr_alloc")) == 2 and len(snapshots(events)) == 1


@pytest.mark.unsanitized
def test_memory_does_not_grow_with_time(tmp_path):
    def heap_after(count):
        command = [TRAFFIC, "--count", count, "--pause-after"]
        options = ["--flight=1M", "--lossless", "--buffer=4M"]
        with running(record_argv(tmp_path / str(count), command, options)) as recorder:
            recorder.wait_for("paused")
            status = Path(f"/proc/{recorder.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0])

    # 3 million more requests are 450 MB of events. A slice's packets and the ring may vary.
    assert heap_after(3_100_000) < heap_after(100_000) + 8192


def test_snapshots_add_to_one_trace_and_repeat_nothing(tmp_path):
    path = tmp_path / "trace"
    command = [TRAFFIC, "--count", 20000, "--pause-before", "--pause-after"]
    with running(record_argv(path, command, SMALL)) as recorder:
        for _ in range(2):
            recorder.wait_for("paused")
            asked = rdmatrace("snapshot", path)
            assert (asked.returncode, asked.stdout) == (0, f"{path}\n"), asked.stderr
            assert totals(path)["mr_registered"] == 2
            recorder.resume()
        recorder.finish()

    events = babeltrace(path)
    assert len(snapshots(events)) == 2 and len(events.named("process_start", "recording_end")) == 2
    wr_ids = events.named("post_send").values("wr_id")
    assert wr_ids[0] > 1 and wr_ids[-1] == 20000 and is_a_run(wr_ids)
    assert events.named("lost", cause="NOT_SAVED") and totals(path)["lost_events"] == 0
    assert findings(path) == []


def test_snapshot_says_when_there_is_nothing_to_ask(tmp_path):
    refused = rdmatrace("snapshot", tmp_path)
    assert refused.returncode == 2 and "no recording of yours is running" in refused.stderr
    with running(record_argv(tmp_path / "trace", [TRAFFIC, "--pause-before"])) as recorder:
        recorder.wait_for("paused")
        refused = rdmatrace("snapshot", tmp_path)
        recorder.resume()
        recorder.finish()
    assert refused.returncode == 2 and "--flight" in refused.stderr


@pytest.mark.parametrize(
    "script, why",
    [(f"{TRAFFIC} --count 5; exit 3", "exited with 3"), (f"exec {TRAFFIC} --kill-after 5", "signal 9")],
    ids=["status", "signal"],
)
def test_a_bad_end_saves(tmp_path, script, why):
    record(tmp_path / "trace", "sh", "-c", script, options=["--flight"], check=False)
    events = babeltrace(tmp_path / "trace")
    (snapshot,) = snapshots(events)
    assert why in snapshot and len(events.named("post_send")) == 5


def test_a_job_that_is_torn_down_saves_before_it_is_killed(tmp_path):
    script = f"trap '' TERM; {TRAFFIC} --count 7 --pause-after"
    with running(record_argv(tmp_path / "trace", ["sh", "-c", script], SMALL)) as recorder:
        recorder.wait_for("paused")
        recorder.send_signal(signal.SIGTERM)
        recorder.wait_for("was sent SIGTERM")
    assert totals(tmp_path / "trace")["sends"] == 7


def test_work_owed_past_the_limit_saves(tmp_path):
    argv = record_argv(tmp_path / "trace", [TRAFFIC], [*SMALL, "--stall=0.2"])
    with running(argv, STANDIN_DELAY_NS=str(600 * 10**9)) as recorder:
        assert "no completion for wr_id 1 on QP" in recorder.wait_for("snapshot 1")
    assert totals(tmp_path / "trace")["sends"] == 1


def test_an_error_storm_saves_once(tmp_path):
    script = f"for i in $(seq 20); do {TRAFFIC} --count 3 --threads 2 --overrun 1; done"
    record(tmp_path / "trace", "sh", "-c", script, options=SMALL, env=CHECK_KEYS)
    assert len(snapshots(babeltrace(tmp_path / "trace"))) == 1


def test_a_cap_keeps_the_newest_and_the_objects(tmp_path):
    path, count = tmp_path / "trace", 1_000_000
    options = ["--max-size=16M", "--lossless"]
    result = record(path, TRAFFIC, "--count", count, "--overrun", 9, options=options, env=CHECK_KEYS)

    assert 4 << 20 < sum(each.stat().st_size for each in files_in(path)) <= 16 << 20
    (finding,) = findings(path)
    assert "9 bytes past the MR" in finding["summary"]
    events = babeltrace(path)
    wr_ids = events.named("post_send").values("wr_id")
    assert wr_ids[-1] == count + 1 and is_a_run(wr_ids)
    assert len(events.named("mr_alloc")) == 2 and events.one("recording_note", note="OLDEST_DELETED")
    assert f"recorded {len(events):,} events" in result.stderr


@pytest.mark.parametrize(
    "options, words",
    [
        (["--flight=1"], "--flight takes a size"),
        (["--flight=lots"], "--flight takes a size"),
        (["--flight", "8M"], "write --flight=8M"),
        (["--flight", "1GiB", "--lossless"], "write --flight=1GiB"),
        (["--max-size=1M"], "--max-size takes a size"),
        (["--flight", "--max-size=1G"], "do not go together"),
        (["--flight", "--lttng-only"], "do not go together"),
        (["--stall=-1"], "--stall takes"),
        (["--flight", "--stall=5s"], "--stall takes"),
        (["--stall=30"], "add --flight"),
        (["--events=cm,qp"], "'qp' is not a class"),
        (["--events="], "'' is not a class"),
        (["--pid=1"], "no command"),
    ],
    ids=str,
)
def test_bad_options_get_one_line(tmp_path, options, words):
    result = record(tmp_path / "trace", "true", options=options, check=False)
    assert result.returncode == 125 and words in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "trace").exists()
