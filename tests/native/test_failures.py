# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""When the recorder, LTTng or the machine gives way, the program runs on and the user is told."""

import os
import shutil
import signal

import pytest

from harness.labels import Labels, summary
from harness.sandbox import HAZARDS, TRAFFIC, wait_until
from harness.trace import PRELOAD, RDMATRACE, rdmatrace, record_argv, totals

LTTNG = ("lttng-sessiond", "lttng-consumerd", "lttng-runas")
WAYS = [[], ["--lossless", "--buffer", "4M"], ["--lossless", "--lttng-only"]]
# More than a buffer of 4 MiB holds.
ROUNDS = 40000
PER_SPELL = ROUNDS + ROUNDS // 16


def flushed_first_spell(box, options, under=()):
    """A run whose program waits after its first spell, all of which is on disk."""
    box.shrink_shm("32m")
    command = record_argv(box.trace, [HAZARDS, "in-spells", ROUNDS], options)
    run = box.start(*under, *command).until_paused()

    def on_disk():
        shown = rdmatrace("show", "--event", "mr_dereg", box.trace)
        return shown.stdout.count("mr_dereg") == ROUNDS // 16

    wait_until(on_disk)
    return run


def tear_last_packet(box, pattern):
    """As when its writer dies in the middle of one."""
    stream = max(box.trace.glob(pattern), key=lambda path: path.stat().st_size)
    with stream.open("r+b") as file:
        start = file.read(200)
        file.seek(0, os.SEEK_END)
        file.write(start)


def next_run_cleans_up(box):
    result = box.record(HAZARDS, "once", 1, output="next")
    assert len(result.stderr.splitlines()) == 2, result.stderr
    assert Labels(box.folder / "next/lttng").registrations == [1]
    box.assert_clean()


@pytest.mark.parametrize("options", WAYS, ids=str)
def test_recorder_killed(box, options):
    run = flushed_first_spell(box, options)
    run.send_signal(signal.SIGSTOP)
    tear_last_packet(box, "lane/stream_*")
    run.kill()
    result = run.resume().until_paused().finish(-signal.SIGKILL)
    assert result.stdout == f"{2 * PER_SPELL}\n" and "the recorder was killed" in result.stderr
    assert len(Labels(box.trace).registrations) >= ROUNDS // 16
    assert "has no end" in rdmatrace("stat", box.trace).stderr
    box.assert_clean()


def test_next_run_reaps_what_a_killed_recorder_and_keeper_left(anyones_box):
    box = anyones_box
    run = flushed_first_spell(box, [])
    run.send_signal(signal.SIGSTOP)
    box.signal(signal.SIGKILL, "rdmatrace-keep")
    run.kill()
    run.resume().until_paused().finish(-signal.SIGKILL)
    assert box.pids("lttng-sessiond")
    next_run_cleans_up(box)
    assert len(Labels(box.trace).registrations) >= ROUNDS // 16


def assert_accounted_for(box, result):
    """Two spells were made. What is not in the trace is counted."""
    labels, (recorded, _, lost) = Labels(box.trace), summary(result.stderr)
    missing = sum(2 * ROUNDS - labels.kinds[kind] for kind in ("post_send", "cq_poll", "completion"))
    missing += sum(2 * ROUNDS // 16 - labels.kinds[kind] for kind in ("mr_alloc", "mr_dereg"))
    assert result.stdout == f"{2 * PER_SPELL}\n"
    assert lost == totals(box.trace)["lost_events"] and recorded == labels.events
    # The program's set-up and tear-down have a few events of their own.
    assert abs(totals(box.trace)["lost_events"] - missing) <= 16 and labels.misplaced() == 0


@pytest.mark.parametrize("options", [[], WAYS[2]], ids=str)
@pytest.mark.parametrize("victims", [LTTNG, LTTNG[:1], LTTNG[1:2]], ids=["all", *LTTNG[:2]])
def test_daemon_killed(box, options, victims):
    run = flushed_first_spell(box, options)
    box.signal(signal.SIGKILL, *victims)
    if "lttng-consumerd" in victims:
        tear_last_packet(box, "lttng/**/rdmatrace_[0-9]*")
    result = run.resume().until_paused().finish()
    assert_accounted_for(box, result)
    assert "LTTng" in result.stderr
    next_run_cleans_up(box)


@pytest.mark.unsanitized
def test_daemon_killed_under_a_trace_too_long_to_check(box):
    slow_reads = "strace -o /dev/null -e inject=pread64:delay_enter=25000".split()
    run = flushed_first_spell(box, [], under=slow_reads)
    box.signal(signal.SIGKILL, *LTTNG)
    for stream in box.trace.glob("lttng/**/rdmatrace_[0-9]*"):
        os.truncate(stream, 0)
    result = run.resume().until_paused().finish()
    recorded, _, lost = summary(result.stderr)
    assert "only the first" in result.stderr and recorded == Labels(box.trace).events
    assert lost == totals(box.trace)["lost_events"] > 2 * ROUNDS // 16


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("options, victims", [([], LTTNG), (WAYS[2], LTTNG[1:2])], ids=str)
def test_daemon_stalled(box, options, victims):
    run = flushed_first_spell(box, options)
    box.signal(signal.SIGSTOP, *victims)
    result = run.resume().until_paused().finish()
    assert_accounted_for(box, result)
    assert "did not answer" in result.stderr
    box.assert_clean()


@pytest.mark.full
@pytest.mark.unsanitized
def test_system_daemon_stalled_from_the_start(box):
    box.start_daemon()
    box.signal(signal.SIGSTOP, "lttng-sessiond")
    box.preloaded(HAZARDS, "once", 1)
    result = box.record(HAZARDS, "once", 1)
    assert "every event takes the fast lane" in result.stderr
    assert Labels(box.trace).registrations == [1]
    box.signal(signal.SIGCONT, "lttng-sessiond")
    box.record("true", output="next")
    assert "rdmatrace-" not in box.shell("lttng list")
    assert not box.outside("/run/rdmatrace").exists()


def daemon_replaced_by(box, command):
    """The environment in which `record` starts that in the daemon's place."""
    script = box.folder / "bin/lttng-sessiond"
    script.parent.mkdir()
    script.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    script.chmod(0o755)
    return {"PATH": f"{script.parent}:{os.environ['PATH']}"}


def test_runs_that_start_together_wait_for_a_slow_daemon(box):
    # Root's daemon calls chown once it answers commands, and before it lets programs register.
    slowed = f"strace -D -e inject=/chown:delay_enter=200000 {shutil.which('lttng-sessiond')}"
    env = daemon_replaced_by(box, slowed)
    runs = [box.start_record(HAZARDS, "once", n, output=n, env=env) for n in (1, 2, 3)]
    for n, run in enumerate(runs, 1):
        assert len(run.finish().stderr.splitlines()) == 2
        assert Labels(box.folder / f"{n}/lttng").registrations == [n]
    box.assert_clean()


def test_daemon_that_will_not_start(box):
    env = daemon_replaced_by(box, "false")
    assert "every event takes the fast lane" in box.record(HAZARDS, "once", 1, env=env).stderr
    assert Labels(box.trace).registrations == [1]
    result = box.record("true", output="none", options=["--lttng-only"], env=env, status=125)
    assert "run it by hand to see why" in result.stderr and "leave out --lttng-only" in result.stderr
    program = box.start(HAZARDS, "in-spells", 1, env={"LD_PRELOAD": PRELOAD}).until_paused()
    result = box.record(output="none", options=["--pid", program.pid], env=env, status=125)
    assert "start the program under `rdmatrace record`" in result.stderr
    program.finish()
    box.assert_clean()


def small_disk(box, size):
    box.shell(f"mkdir disk; mount -t tmpfs -o size={size} none disk")
    box.trace = box.folder / "disk/trace"


def read_from_outside(box):
    box.shell("cp -a disk/trace copy")
    box.trace = box.folder / "copy"


@pytest.mark.parametrize("options", WAYS, ids=str)
def test_stops_writing_before_the_disk_is_full(box, options):
    small_disk(box, "8m")
    result = box.record(TRAFFIC, "--count", 100000, "--rate", 200000, options=options)
    assert "the disk is nearly full" in result.stderr
    if "--lttng-only" not in options:
        assert os.statvfs(box.outside(box.folder / "disk")).f_bavail > 0
    read_from_outside(box)
    found, labels = totals(box.trace), Labels(box.trace)
    assert summary(result.stderr)[2] == found["lost_events"]
    assert 0 <= found["lost_events"] - 3 * (100000 - labels.counts["post_send"]) < 64
    box.assert_clean()


@pytest.mark.parametrize("when", ["before the first call", "between spells"])
def test_disk_filled_by_another(box, when):
    small_disk(box, "32m")
    gate = "echo paused; read _;" if when == "before the first call" else ""
    run = box.start_record("sh", "-c", f"{gate} exec {HAZARDS} in-spells {ROUNDS}").until_paused()
    box.shell("cat /dev/zero >disk/filler 2>&- || :")
    if gate:
        run.resume().until_paused()
    result = run.resume().until_paused().finish()
    assert result.stdout == f"{2 * PER_SPELL}\n" and "stopped writing" in result.stderr
    read_from_outside(box)
    labels = Labels(box.trace)
    lost = totals(box.trace)["lost_events"]
    assert lost >= 3 * (2 * ROUNDS - labels.counts["post_send"]) > 0
    assert summary(result.stderr)[2] == lost
    box.assert_clean()


@pytest.mark.parametrize("cleared", [False, True])
def test_flight_recorder_on_a_full_disk(box, cleared):
    small_disk(box, "8m")
    script = f"{HAZARDS} once 1; cat /dev/zero >disk/filler; {RDMATRACE} snapshot {box.trace};"
    script += f"find {box.trace} -type f;"
    script += "rm disk/filler; exit 3" if cleared else "exit 3"
    result = box.record("sh", "-c", script, options=["--flight"], status=3)
    assert not result.stdout
    assert "cannot write in" in result.stderr and "nothing went wrong" not in result.stderr
    assert ("no snapshot could be written" in result.stderr) != cleared
    if cleared:
        read_from_outside(box)
        assert Labels(box.trace).writes == [1]


@pytest.mark.parametrize("size", [1000, 1 << 20])
def test_limit_on_the_recorders_own_file_size(box, size):
    command = record_argv(box.trace, [HAZARDS, "once", 1])
    result = box.run("prlimit", f"--fsize={size}", *command, status=125 if size == 1000 else 0)
    assert "File too large" in result.stderr if size == 1000 else Labels(box.trace).writes == [1]
    box.assert_clean()


def test_a_loss_that_nobody_counted_is_not_called_none(box):
    # The limit keeps the program from sharing memory with the recorder.
    run = box.start_record("prlimit", "--fsize=1000000", HAZARDS, "in-spells", 1).until_paused()
    box.signal(signal.SIGKILL, *LTTNG)
    assert "an unknown number lost" in run.resume().until_paused().finish().stderr


@pytest.mark.parametrize("cpus", [2, 256])
def test_container_sized_dev_shm(box, cpus):
    box.shrink_shm("64m")
    box.pretend("/sys/devices/system/cpu/possible", f"0-{max(cpus, os.cpu_count()) - 1}")
    run = box.start_record(HAZARDS, "in-spells", 16, options=["--lttng-only"]).until_paused()
    room = os.statvfs(box.outside("/dev/shm"))
    assert room.f_bavail > room.f_blocks / 2
    assert summary(run.finish().stderr)[2] == 0
    assert Labels(box.trace / "lttng").counts["post_send"] == 16
    box.assert_clean()


def test_dev_shm_with_no_room_for_lttng(box):
    box.shrink_shm("512k")
    assert "/dev/shm has no room" in box.record(HAZARDS, "once", 1).stderr
    assert Labels(box.trace).registrations == [1]


def test_bare_preload_outlives_its_daemon(box):
    with box.session():
        run = box.start(HAZARDS, "in-spells", 1000, env={"LD_PRELOAD": PRELOAD}).until_paused()
    box.signal(signal.SIGKILL, *LTTNG)
    assert run.resume().until_paused().finish().stdout == "2126\n"
