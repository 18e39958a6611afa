# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Whatever a program does with its processes, threads, descriptors and memory, it runs as alone."""

import os
import re

import pytest

from harness.labels import Labels, summary
from harness.paths import BUILD
from harness.sandbox import HAZARDS, wait_until
from harness.trace import PRELOAD, PROGRAMS, babeltrace, totals

EARLY = BUILD / "tests/lib/libearly.so"


@pytest.fixture(params=["record", "bare"])
def traced(request, box):
    """Runs a command under `record`, or under a hand-made session. Gives its output and labels."""

    def run(*command, **arguments):
        if request.param == "record":
            result = box.record(*command, **arguments)
            assert summary(result.stderr)[2] == 0
        else:
            with box.session():
                result = box.preloaded(*command, **arguments)
                wait_until(lambda: not box.pids("hazards"))
            assert not result.stderr
        return result.stdout, Labels(box.trace)

    return run


def limited(limit, *command):
    return ["prlimit", f"--{limit}", *command]


@pytest.mark.unsanitized
def test_process_without_rdma_gains_no_thread_and_no_descriptor(box):
    descriptors, threads, lttng_loaded = box.record(HAZARDS, "idle").stdout.splitlines()
    assert descriptors == box.run(HAZARDS, "idle").stdout.splitlines()[0]
    assert len(threads.split()) == 1 and lttng_loaded == "0"
    box.preloaded("unshare", "--user", "true")


def test_first_call_leaves_errno_signals_and_descriptor_numbers_alone(box):
    alone = box.run(HAZARDS, "footprint").stdout
    assert box.preloaded(HAZARDS, "footprint").stdout == alone
    box.shell("rm /dev/shm/lttng-ust-wait*")
    assert box.record(HAZARDS, "footprint").stdout == alone


def test_fork_without_exec(box, traced):
    _, labels = traced(HAZARDS, "fork")
    assert labels.writes == [1, 2, 3, 4] and labels.registrations == [2, 3]
    events = babeltrace(box.trace)
    parent, child, grandchild = events.named("process_start")
    assert (child.parent_proc, grandchild.parent_proc) == (parent.proc, child.proc)
    assert len({parent.pid, child.pid, grandchild.pid}) == 3
    posts = events.named("post_send")
    expected = [parent.pid, child.pid, grandchild.pid, parent.pid]
    assert posts.values("pid") == posts.values("thread") == expected


# ASan's own allocator can deadlock a child that is forked while another thread is in it.
@pytest.mark.unsanitized
def test_fork_handler_that_takes_a_lock_held_over_rdma_calls(traced):
    out, labels = traced(HAZARDS, "fork-handlers", 100)
    assert labels.writes == [2] * 10 and labels.registrations.count(1) == int(out)


@pytest.mark.unsanitized
@pytest.mark.parametrize("delay_us", [0, 1000, 5000])
def test_fork_while_another_thread_makes_the_first_call(box, delay_us):
    box.record(HAZARDS, "fork-during-first-call", delay_us)
    assert Labels(box.trace).registrations == [2] and totals(box.trace)["lost_events"] == 0


def test_daemonizing(traced):
    _, labels = traced(HAZARDS, "daemonize")
    assert labels.writes == [1, 2, 3] and labels.registrations == [3]


def test_forked_child_does_not_keep_its_parent_registered(box):
    with box.session():
        run = box.start(HAZARDS, "leave-child", env={"LD_PRELOAD": PRELOAD}).until_paused()
        run.wait()
        (child,) = box.pids("hazards")
        assert "socket" not in box.shell(f"ls -l /proc/{child}/fd")
        run.finish()


def test_vfork_posix_spawn_system_and_exec(box, traced):
    _, labels = traced(HAZARDS, "spawn")
    assert labels.writes == labels.registrations == [1, 2, 3, 4, 5, 6]
    first, *_, last = babeltrace(box.trace).named("process_start")
    assert first.pid == last.pid and first.proc != last.proc


def test_exec_inherits_no_descriptor_of_ours(box):
    alone = box.run(HAZARDS, "exec-and-list").stdout
    assert box.record(HAZARDS, "exec-and-list").stdout == alone


def test_cleared_environment(box):
    box.record(HAZARDS, "clear-environment")
    assert Labels(box.trace).registrations == [1]


@pytest.mark.parametrize("way", ["close", "closefrom", "close-range", "dup2"])
def test_closing_or_replacing_every_descriptor(box, way):
    box.shrink_shm("64m")
    box.record(*limited("nofile=1024:", HAZARDS, way), options=["--lossless"])
    assert totals(box.trace / "lttng")["mr_registered"] == 30004


@pytest.mark.unsanitized
def test_cancellation_inside_a_blocking_call(traced):
    _, labels = traced(HAZARDS, "cancel-blocked")
    assert labels.writes == labels.registrations == [1, 2, 3]


def test_no_verb_becomes_a_cancellation_point(box):
    box.shrink_shm("16m")
    box.record(HAZARDS, "cancel-pending", 20000, options=["--lossless"])
    assert totals(box.trace)["mr_registered"] == 20001


def test_ten_thousand_short_lived_threads(box):
    box.record(HAZARDS, "short-lived", 10000)
    labels = Labels(box.trace)
    assert labels.writes == list(range(1, 10001))
    assert len(labels.by_thread()) > 1000 and len(list(box.trace.glob("lane/stream_*"))) == 2


def test_more_threads_than_rings(box):
    box.record(HAZARDS, "quiet-threads", 40, options=["--buffer", "4M"])
    assert Labels(box.trace).counts == {"post_send": 4000, "completion": 4000}


def test_calls_from_a_threads_destructor(box):
    box.record(HAZARDS, "thread-destructor")
    labels = Labels(box.trace)
    assert labels.writes == [0, 1, 2, 3] and labels.misplaced() == 0


def test_objects_made_in_one_thread_and_destroyed_in_another(box):
    box.record(HAZARDS, "hand-over", 500)
    events = babeltrace(box.trace)
    qps = events.named("qp_create").values("qp_id")
    assert len(set(qps)) == 1000 and events.named("qp_destroy").values("qp_id") == qps
    assert events.named("post_send").values("qp_id") == qps[::2]
    assert events.named("cq_free").values("cq_id") == events.named("cq_alloc").values("cq_id")
    assert events.named("mr_dereg").values("id") == events.named("mr_alloc").values("mr_id")


def test_request_freed_by_the_thread_that_polls_it(box):
    box.record(HAZARDS, "freed-by-poller", 3000)
    events = babeltrace(box.trace)
    posts, completions = events.named("post_send"), events.named("completion")
    assert posts.values("sge_length") == [[8]] * 3000
    assert posts.values("wr_id") == completions.values("wr_id")


def test_first_call_from_a_constructor_that_runs_before_ours(box):
    box.record("sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{EARLY}" exec {HAZARDS} once 1')
    labels = Labels(box.trace)
    assert labels.writes == labels.registrations == [100, 1, 101]


@pytest.mark.parametrize("racing", [0, 1])
def test_first_call_inside_dlopen(traced, racing):
    _, labels = traced(HAZARDS, "plug-in", racing, env={"HAZARDS_PLUGIN": EARLY})
    assert labels.writes == labels.registrations == [100, 101, 1]


@pytest.mark.unsanitized
def test_program_built_with_asan(traced):
    _, labels = traced(PROGRAMS / "hazards-asan", "spawn")
    assert labels.writes == [1, 2, 3, 4, 5, 6]


@pytest.mark.unsanitized
def test_asan_does_not_blame_the_program_for_lttngs_leaks(box):
    with box.session(events="rdma_verbs:post_send --filter 'wr_id > 0'"):
        box.preloaded(PROGRAMS / "hazards-asan", "once", 1)
    assert Labels(box.trace).of("post_send") == [1]


def test_program_that_uses_lttng_itself(box):
    with box.session(events="'lttng_ust_tracef:*'"):
        result = box.record(PROGRAMS / "own-lttng", output="ours")
    assert babeltrace(box.trace).values("msg") == ["before", "after"]
    labels = Labels(box.folder / "ours")
    assert labels.writes == labels.registrations == [1, 2]
    assert summary(result.stderr) == (labels.events, 2, 0)


@pytest.mark.unsanitized
@pytest.mark.parametrize("size", [512, 4096])
def test_limit_on_address_space(box, size):
    result = box.record(*limited(f"as={size << 20}", HAZARDS, "reserve"))
    labels = Labels(box.trace)
    assert labels.writes == [1, 2] and summary(result.stderr) == (labels.events, 1, 0)


def test_limit_on_file_size(box):
    result = box.record(*limited("fsize=65536", HAZARDS, "once", 1))
    labels = Labels(box.trace)
    assert labels.writes == [1] and summary(result.stderr) == (labels.events, 1, 0)
    assert "a limit on file size" in result.stderr


def test_lttng_is_left_out_if_it_would_take_the_programs_descriptors(box):
    command = limited("nofile=1024", HAZARDS, "room")
    box.pretend("/sys/devices/system/cpu/possible", "0-255")
    assert box.record(*command).stdout == box.run(*command).stdout
    assert Labels(box.trace).registrations == [1]


@pytest.mark.unsanitized
@pytest.mark.parametrize("seed", range(4))
def test_scribbling_on_the_rings_harms_only_the_trace(box, seed):
    result = box.record("sh", "-c", f"{HAZARDS} scribble {seed} && {HAZARDS} once 77")
    assert re.search(r"pid \d+ wrote over the tracer's memory", result.stderr)
    assert Labels(box.trace).of("post_send")[-1] == 77
    assert totals(box.trace)["sends"] > 0


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_recorder_keeps_off_a_busy_threads_cpu(box):
    given = os.sched_getaffinity(0)
    run = box.start_record(HAZARDS, "in-spells", 5000).until_paused()
    (pid,) = box.pids("hazards")
    assert os.sched_getaffinity(pid) == given
    for cpu in min(given), max(given):
        os.sched_setaffinity(pid, {cpu})
        run.resume().until_paused()
        wait_until(lambda: os.sched_getaffinity(run.pid) == given - {cpu})
        assert os.sched_getaffinity(pid) == {cpu}
    run.finish()
