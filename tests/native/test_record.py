# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`rdmatrace record` as a command: what it passes on, what it says, and what it leaves."""

import json
import os
import pty
import shlex
import signal
import stat

import pytest

from harness.labels import Labels, assert_totals, summary
from harness.paths import BUILD
from harness.sandbox import HAZARDS, TRAFFIC, wait_until
from harness.trace import PRELOAD, RDMATRACE, babeltrace, contents, rdmatrace, record_argv, totals
from harness.views import show


def one_line(result):
    (line,) = result.stderr.splitlines()
    assert line.startswith("rdmatrace: ") and not result.stdout
    return line


def test_records_and_leaves_nothing_but_a_private_trace(anyones_box):
    box = anyones_box
    box.trace = box.folder / "a trace"
    command = record_argv(box.trace, [HAZARDS, "once", 7])
    too_long_for_a_socket = {"HOME": "/" + "x" * 120}
    result = box.run("sh", "-c", f"umask 0; exec {shlex.join(command)}", env=too_long_for_a_socket)
    labels = Labels(box.trace)
    assert labels.writes == labels.registrations == [7]
    assert not result.stdout
    assert result.stderr.splitlines() == [
        f"rdmatrace: recorded {labels.events} events from 1 process, none lost, in '{box.trace}'",
        f"rdmatrace: next: rdmatrace report '{box.trace}' (or show, or stat)",
    ]
    assert Labels(box.trace / "lttng").registrations == [7]
    assert Labels(box.trace / "lane").writes == [7]
    for path in (box.trace, *box.trace.rglob("*")):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
        assert path.is_dir() or b"PAYLOAD" not in path.read_bytes()
    box.assert_clean()


def test_beside_a_system_daemon(anyones_box):
    box = anyones_box
    with box.session(events="'unrelated:*'"):
        daemon = set(box.pids("lttng-sessiond"))
        box.record(HAZARDS, "once", 7, output="ours")
        assert Labels(box.folder / "ours/lttng").registrations == [7]
        assert set(box.pids("lttng-sessiond")) == daemon
        sessions = box.shell("lttng list")
        assert "mine" in sessions and "rdmatrace-" not in sessions


@pytest.mark.parametrize("name", ["mine", "rdmatrace-mine"])
def test_a_session_made_on_our_daemon_keeps_it_alive(box, name):
    run = box.start_record(HAZARDS, "in-spells", 1).until_paused()
    box.shell(f"lttng create {name} --no-output")
    run.finish()
    assert name in box.shell("lttng list")


def test_two_runs_at_once_hold_only_their_own_processes(anyones_box):
    box = anyones_box
    options = ["--lttng-only"]
    first = box.start_record(HAZARDS, "in-spells", 5, output="first").until_paused()
    second = box.start_record(HAZARDS, "in-spells", 7, output="second", options=options)
    second.until_paused()
    box.preloaded(HAZARDS, "once", 99)
    first.resume().until_paused().finish()
    second.resume().until_paused().finish()
    for name, writes in (("first", 10), ("second", 14)):
        labels = Labels(box.folder / name)
        assert labels.counts == {"post_send": writes, "completion": writes, "mr_alloc": 2}
        assert len(set(babeltrace(box.folder / name / "lttng").values("pid"))) == 1
    box.assert_clean()


def test_follows_children(box):
    script = f"{HAZARDS} once 1; {HAZARDS} once 2 & (sleep 0.2; {HAZARDS} once 3) &"
    result = box.record("sh", "-c", script)
    assert sorted(Labels(box.trace).writes) == [1, 2, 3]
    assert summary(result.stderr)[1:] == (3, 0)


def test_process_in_another_network_namespace_is_recorded_through_lttng(box):
    result = box.record("unshare", "--net", HAZARDS, "once", 1)
    labels = Labels(box.trace)
    assert labels.writes == [1]
    assert summary(result.stderr) == (labels.events, 1, 0)


def test_passes_on_input_output_and_status(box):
    run = box.start_record("sh", "-c", 'read a; echo "<$a>" "$0"; echo no >&2; exit 42', "-o")
    result = run.resume().finish(42)
    assert result.stdout == "<> -o\n" and result.stderr.startswith("no\n")
    assert babeltrace(box.trace).one("recording_end").exit_status == 42


@pytest.mark.parametrize("before", [[], ["--"], ["--flight"], ["--flight", "--"]], ids=str)
@pytest.mark.parametrize("words", ["a -- b", "-- -b --", "--flight 8M", "-otrace -h"])
def test_passes_on_the_commands_words(box, before, words):
    result = box.run(RDMATRACE, "record", *before, "echo", *words.split())
    assert result.stdout == f"{words}\n"


def test_a_short_option_may_be_joined_to_its_value(box):
    script = f"{HAZARDS} once 1; {RDMATRACE} top -tn1 -d1 {box.trace}"
    result = box.run(RDMATRACE, "record", "-otrace", "-emr", "sh", "-c", script)
    assert result.stdout.count("totals since the start") == 1
    labels = Labels(box.trace)
    assert (labels.registrations, labels.writes) == ([1], [])
    assert {line.kind for line in show(box.trace, "-emr_alloc")} == {"mr_alloc"}


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT", "SIGHUP", "SIGUSR1"])
def test_passes_on_a_signal_and_dies_of_it(box, name):
    number = getattr(signal, name)
    command = record_argv(box.trace, [HAZARDS, "in-spells", 1])
    run = box.start("env", "--default-signal", *command).until_paused()
    run.send_signal(number)
    run.wait(60)
    run.finish(-number)
    assert Labels(box.trace).registrations == [2]
    assert babeltrace(box.trace).one("recording_end").signal == number
    box.assert_clean()


def test_interrupt_from_the_terminal_comes_once_and_spares_the_daemon(box):
    program = (
        "import signal, subprocess, sys\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])\n"
        "print('paused', flush=True)\n"
        "signal.sigwait([signal.SIGINT])\n"
        "subprocess.run([sys.argv[1], 'once', '1'])\n"
        "print(len(signal.sigpending()))"
    )
    terminal, its_end = pty.openpty()
    command = record_argv(box.trace, ["/usr/bin/python3", "-c", program, HAZARDS])
    run = box.start("setsid", "--ctty", *command, stdin=its_end).until_paused()
    os.write(terminal, b"\x03")
    assert run.finish().stdout == "0\n"
    assert Labels(box.trace / "lttng").registrations == [1]
    os.close(terminal)
    os.close(its_end)


def test_command_starts_as_it_would_alone(box):
    script = "grep -E '^(Sig[BI]|Umask)' /proc/self/status; ls /proc/self/fd; ulimit -a; pwd"
    command = ["bash", "-c", script]
    odd = ["env", "--ignore-signal=CHLD,HUP", "--block-signal=USR2"]
    alone = box.run(*odd, *command)
    assert box.run(*odd, *record_argv(box.trace, command)).stdout == alone.stdout


@pytest.mark.parametrize("first", [True, False])
def test_keeps_another_preload_that_uses_rtld_next(box, first):
    neighbour = BUILD / "tests/lib/libneighbour.so"
    if first:
        result = box.record(HAZARDS, "once", 1, env={"LD_PRELOAD": neighbour})
    else:
        result = box.record("env", f"LD_PRELOAD={PRELOAD}:{neighbour}", HAZARDS, "once", 1)
    assert result.stdout == "neighbour: ibv_alloc_pd, close 7\n"
    assert babeltrace(box.trace).one("pd_alloc").call == "ibv_alloc_pd"


def test_never_overwrites(box):
    for _ in range(2):
        box.run(RDMATRACE, "record", HAZARDS, "once", 1)
    first, second = box.folder.glob("rdmatrace-*")
    before = contents(first)
    result = box.record("touch", "ran", output=first, status=125)
    assert "never overwritten" in one_line(result) and not (box.folder / "ran").exists()
    assert before == contents(first)
    assert Labels(second).writes == [1]


def test_empty_trace_says_why(box):
    assert "no process made an RDMA call" in one_line(box.record("true"))
    assert "made no RDMA call" in rdmatrace("show", box.trace).stderr
    assert totals(box.trace)["sends"] == 0
    assert babeltrace(box.trace).kinds() == ["recording_start", "recording_end"]
    box.assert_clean()


@pytest.mark.parametrize(
    "command, options, status, words",
    [
        (["no-such-command"], [], 127, "check the name and PATH"),
        (["./orphan"], [], 127, "its interpreter"),
        (["./plain"], [], 126, "executable file"),
        (["/tmp"], [], 126, "executable file"),
        ([], [], 125, "try `rdmatrace record -- PROGRAM"),
        (["true"], ["--events", "qps"], 125, "takes any of cm,mr"),
        (["true"], ["--buffer", "1"], 125, "such as 64M"),
        (["true"], ["--frobnicate"], 125, "--help"),
    ],
)
def test_bad_command_gets_one_line(box, command, options, status, words):
    box.shell("echo '#!/no/such/shell' >orphan; chmod +x orphan; touch plain")
    assert words in one_line(box.record(*command, options=options, status=status))
    assert not box.trace.exists()
    box.assert_clean()


@pytest.mark.parametrize("output", ["read-only/trace", "read-only", "file", "file/trace", "full/t"])
def test_unwritable_directory_gets_one_line(box, output):
    box.shell(
        "mkdir read-only full; mount -t tmpfs -o ro none read-only; touch file;"
        "mount -t tmpfs -o size=4k none full; echo >full/filler"
    )
    result = box.record("touch", "ran", output=output, status=125)
    assert "choose another place with -o" in one_line(result)
    assert not (box.folder / "ran").exists()
    box.assert_clean()


def test_missing_lttng_gets_one_line(box):
    result = box.run("env", "PATH=/nowhere", *record_argv(box.trace, [TRAFFIC]), status=125)
    assert "install the lttng-tools package" in one_line(result)
    assert not box.trace.exists()


@pytest.mark.parametrize("view", ["show", "stat", "report"])
def test_directory_that_is_no_trace_gets_one_line(tmp_path, view):
    result = rdmatrace(view, tmp_path)
    assert result.returncode == 2 and "rdmatrace record" in one_line(result)


def test_interrupt_stops_recording_what_the_command_left(box):
    run = box.start_record("setsid", "--fork", HAZARDS, "in-spells", 1).until_paused()
    assert "still recording" in run.stderr.readline()
    run.terminate()
    wait_until(lambda: run.poll() is not None)
    result = run.resume().until_paused().finish()
    assert result.stdout == "4\n" and "still running" in result.stderr
    assert Labels(box.trace).writes == [1]
    box.assert_clean()


def test_bare_preload_under_a_hand_made_session(box):
    with box.session():
        result = box.preloaded(TRAFFIC, "--opcode", "send", "--empty-polls", 9)
    assert not result.stderr
    assert_totals(box.trace, json.loads(result.stdout))
    assert sum(event.get("empty_polls", 0) for event in babeltrace(box.trace)) == 9


@pytest.mark.parametrize(
    "event, condition, field, expected",
    [
        ("rdma_verbs:post_send", "wr_id > 97 && opcode == 0 && pid > 0", "wr_id", [98, 99, 100]),
        ("rdma_verbs:post_send", "num_sge == 2 && wr_id == 5", "wr_id", [5]),
        ("rdma_verbs:device_open", 'name == "standin*" && rc == 0', "name", ["standin0"]),
        ("rdma_verbs:process_start", 'rank < 0 && cmdline == "*--sges 2"', "comm", ["traffic"]),
    ],
)
def test_hand_made_session_filters_on_our_fields(box, event, condition, field, expected):
    with box.session(events=f"{event} --filter '{condition}'"):
        box.preloaded(TRAFFIC, "--count", 100, "--sges", 2)
    assert babeltrace(box.trace).values(field) == expected
