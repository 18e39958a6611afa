# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""show, stat, export and the page, on traces of a program of known counts."""

import json
import os
import pty
import random
import re
import shutil
import signal
import subprocess
from collections import Counter

import pytest

from harness.sandbox import TRAFFIC
from harness.sites import SOURCE, compile_sites
from harness.trace import PROGRAMS, RDMATRACE, babeltrace, contents, rdmatrace, record
from harness.views import export, output, seconds, show, stat

STABLE_TOTALS = "sends receives completions bytes_sent mr_registered mr_deregistered".split()


def traffic(path, arguments, **settings):
    """Returns what the program says that it did."""
    return json.loads(record(path, TRAFFIC, *arguments.split(), **settings).stdout)


def senders(document):
    return [qp for p in document["processes"] for qp in p["qps"] if qp["send"]["requests"]]


@pytest.fixture(scope="module")
def sends(tmp_path_factory):
    """Two threads, each sending 120 messages of 100 bytes on 3 QPs, 4 at a time."""
    path = tmp_path_factory.mktemp("sends") / "trace"
    traffic(path, "--opcode send --count 120 --size 100 --threads 2 --qps 3 --chain 4 --batch 8")
    return path


@pytest.fixture(scope="module")
def overrun(tmp_path_factory):
    path = tmp_path_factory.mktemp("overrun") / "trace"
    traffic(path, "--count 50 --overrun 17", env={"STANDIN_CHECK_KEYS": "1"})
    return path


@pytest.mark.parametrize("way", [[], ["--lttng-only"]], ids=["lane", "lttng"])
def test_show_lists_what_babeltrace_does(tmp_path, way):
    path = tmp_path / "trace"
    arguments = "--opcode send --count 2000 --threads 3 --batch 4 --sges 2 --channel"
    did = traffic(path, arguments, options=["--lossless", *way])
    ours, theirs = show(path), babeltrace(path)
    boot = theirs[0].time - ours[0].time
    assert [(line.time + boot, line.thread, line.kind) for line in ours] == [
        (event.time, event.thread, event.kind) for event in theirs
    ]
    post = theirs.named("post_send")[-1]
    assert f"sge_addr={post.sge_addr[0]:#x},{post.sge_addr[1]:#x} sge_length=32,32 " in (
        [line.text for line in ours if line.kind == "post_send"][-1]
    )
    totals = stat(path)["totals"]
    assert [totals[key] for key in STABLE_TOTALS] == [did[key] for key in STABLE_TOTALS]


@pytest.mark.unsanitized
def test_lttngs_streams_read_the_same_directly_and_through_the_library(tmp_path):
    one, copy = tmp_path / "one", tmp_path / "copy"
    traffic(one, "--opcode send --count 3000 --threads 2 --sges 3", options=["--lttng-only"])
    # Two folders of one trace may overlap, which only libbabeltrace2 sorts out.
    shutil.copytree(one, copy)

    def shown(*paths):
        command = ["strace", "-e", "trace=clone,clone3,fork", RDMATRACE, "show", *paths]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        return result.stdout, "clone" in result.stderr

    (direct, forked), (imported, forked_too) = shown(one), shown(one, copy)
    assert (forked, forked_too) == (False, True)
    assert direct == imported and direct.count("post_recv") == 6000


def test_a_folder_of_links_is_no_trace(tmp_path):
    (tmp_path / "again").symlink_to(".")
    refused = rdmatrace("report", tmp_path)
    assert refused.returncode == 2 and f"{tmp_path} holds no trace; name the" in refused.stderr


def test_event_and_pid_filters(sends, overrun):
    assert Counter(line.kind for line in show("-e", "mr_*,rdma_core:cq_free", sends)) == {
        "mr_alloc": 4,
        "mr_dereg": 4,
        "cq_free": 2,
    }
    own = [line for line in show(sends) if line.command == "traffic"]
    chosen = show("--pid", own[0].pid, sends, overrun)
    assert [(line.kind, line.text) for line in chosen] == [(line.kind, line.text) for line in own]


def test_qp_filter_has_its_completions(sends):
    qp = senders(stat(sends))[1]
    lines = show("--qp", qp["qp_num"], sends)
    kinds = Counter(line.kind for line in lines)
    assert [kinds[kind] for kind in ("qp_create", "post_send", "completion")] == [1, 40, 40]
    assert lines == show("--qp-id", qp["qp_id"], sends) == show("--qp", hex(qp["qp_num"]), sends)
    chosen = stat("--qp", qp["qp_num"], sends)
    assert senders(chosen) == [qp]
    assert (chosen["totals"]["sends"], chosen["totals"]["receives"]) == (40, 0)


def test_cq_filter(sends):
    cq = stat(sends)["processes"][0]["cqs"][0]
    kinds = Counter(line.kind for line in show("--cq", cq["cq_id"], sends))
    assert (kinds["completion"], kinds["post_send"], kinds["cq_alloc"]) == (240, 0, 1)


def test_time_filters(sends):
    lines = show(sends)
    start, end = lines[100].time, lines[300].time
    wanted = [line for line in lines if start <= line.time < end]
    assert show("--since", seconds(start), "--until", seconds(end), sends) == wanted
    since, until = (f"+{seconds(time - lines[0].time)}" for time in (start, end))
    assert show("--since", since, "--until", until, sends) == wanted
    posts = sum(line.kind == "post_send" for line in wanted)
    assert stat("--since", since, "--until", until, sends)["totals"]["sends"] == posts


def test_errors_filter(sends, overrun):
    (line,) = show("--errors", overrun)
    assert "wr_id=51 status=REM_ACCESS_ERR" in line.text
    result = rdmatrace("show", "--errors", sends)
    assert (result.stdout, result.stderr) == ("", "rdmatrace: no event passes the filters\n")


def test_errors_name_the_failed_request(overrun):
    post = show("--source", "-e", "post_send", overrun)[-1]
    place, size = re.search(r"caller=(rig\.c:\d+) .* sge_length=(\d+)", post.text).groups()
    request = f"RDMA_WRITE of {int(size):,} bytes, posted at {seconds(post.time)} from {place}"
    (failure,) = show("--errors", overrun)
    assert failure.text == f"{show('-e', 'completion', overrun)[-1].text} ({request})"


@pytest.mark.unsanitized
def test_callers_as_source_lines(tmp_path):
    program, path = compile_sites("cc", "-O2", tmp_path), tmp_path / "trace"
    record(path, program)
    marks = [re.search(r"/\* is (\w+)", line) for line in SOURCE.read_text().splitlines()]
    lines = show("--source", path)
    places = [(re.search(r"caller=sites\.c:(\d+)", line.text), line.kind) for line in lines]
    assert {(int(place[1]), kind) for place, kind in places if place} == {
        (number, mark[1]) for number, mark in enumerate(marks, 1) if mark
    }

    def without_callers(lines):
        return [line._replace(text=re.sub(r"caller=\S+", "caller=", line.text)) for line in lines]

    assert without_callers(lines) == without_callers(show(path))
    program.unlink()
    assert "caller=sites+0x" in show("--source", "-e", "post_send", path)[0].text


def test_queue_figures(sends):
    (process,) = stat(sends)["processes"]
    by_number = {qp["qp_num"]: qp for qp in process["qps"]}
    assert len(by_number) == 12
    for qp in senders({"processes": [process]}):
        send, peer = qp["send"], by_number[qp["peer"]["qp_num"]]
        assert send["opcodes"] == [{"opcode": "SEND", "requests": 40, "bytes": 4000}]
        assert send["sizes"]["buckets"] == [{"min": 100, "max": 100, "count": 40}]
        assert (send["peak_depth"], send["mean_depth"], send["latency_ns"]["count"]) == (4, 2.5, 40)
        assert (peer["recv"]["requests"], peer["received"]) == (40, 40)
        assert peer["bytes_received"] == 4000
        assert qp["peer"]["pid"] == process["pid"]
    (site,) = process["mr_sites"]
    assert (site["function"], site["count"]) == ("rig_create_buffer", 4)
    assert site["site"].startswith("rig.c:") and site["lifetime_ns"]["count"] == 4
    assert 0 < site["peak_pinned_bytes"] == process["peak_pinned_bytes"] <= site["bytes"]
    calls = {call["call"]: call["count"] for call in process["calls"]}
    assert (calls["ibv_create_qp"], calls["ibv_modify_qp"], calls["ibv_dereg_mr"]) == (12, 36, 4)


@pytest.mark.parametrize("api", ["", "--extended"])
def test_poll_figures(tmp_path, api):
    arguments = f"--count 64 --chain 8 --batch 8 --empty-polls 24 --channel {api}"
    did = traffic(tmp_path / "t", arguments)
    (cq,) = stat(tmp_path / "t")["processes"][0]["cqs"]
    assert cq["batch"]["buckets"] == [{"min": 8, "max": 8, "count": 8}]
    assert (cq["polls"], cq["empty_polls"]) == (did["polls"], did["empty_polls"])
    assert cq["empty_share"] == pytest.approx(did["empty_polls"] / did["polls"], rel=1e-5)
    assert cq["full_share"] == 1
    assert cq["events"] == cq["wakeup_ns"]["count"] == did["cq_events"] > 0
    assert cq["handling_ns"]["count"] >= 7


@pytest.mark.parametrize("delay", [200_000, 3_000_000])
def test_latency_is_the_devices_delay(tmp_path, delay):
    traffic(tmp_path / "t", "--count 201", env={"STANDIN_DELAY_NS": str(delay)})
    events = babeltrace(tmp_path / "t")
    waits = sorted(
        done.time - post.time
        for post, done in zip(events.named("post_send"), events.named("completion"))
    )
    latency = senders(stat(tmp_path / "t"))[0]["send"]["latency_ns"]
    assert [latency["p50"], latency["p99"]] == pytest.approx([waits[100], waits[198]], rel=0.01)
    assert (latency["min"], latency["max"]) == (waits[0], waits[-1])
    # A busy machine can only lengthen a wait, so the shortest is the one to hold to the delay.
    assert latency["min"] == pytest.approx(delay, rel=0.02)


def test_refused_requests_are_not_counted(tmp_path):
    scenario = "send-queue-full.chain --size 100 --warm-up 0 --count 5".split()
    record(tmp_path / "t", PROGRAMS / "faults", *scenario)
    events = babeltrace(tmp_path / "t")
    refusal = events.one("post_refused")
    accepted = len(events.named("post_send")) - refusal.refused
    document = stat(tmp_path / "t")
    (send,) = (qp["send"] for qp in senders(document))
    assert (send["refused"], send["peak_depth"]) == (5, refusal.accepted)
    assert document["totals"]["sends"] == send["sizes"]["count"] == accepted
    assert document["totals"]["bytes_sent"] == 100 * accepted
    assert stat("--errors", tmp_path / "t")["totals"]["sends"] == 0


def test_rows_are_bounded(tmp_path):
    traffic(tmp_path / "t", "--qps 4500 --count 4500")
    document = stat(tmp_path / "t")
    qps = document["processes"][0]["qps"]
    assert (len(qps), qps[-1]["others"]) == (8193, 9000 - 8192)
    assert sum(qp["send"]["requests"] for qp in qps) == document["totals"]["sends"] == 4500
    assert "808 others" in output("stat", tmp_path / "t")
    assert len(output("report", "--html", "-", tmp_path / "t")) < 50_000


def test_tables(sends):
    rows = [line.split() for line in output("stat", sends).splitlines()]
    assert ["sends", "240"] in rows and ["bytes", "sent", "24,000", "(23.4", "KiB)"] in rows
    assert rows.count(["opcodes:", "SEND", "(40,", "3.91", "KiB)"]) == 6


def test_timeline(sends, tmp_path):
    timeline = export(tmp_path / "out", sends)
    lines = show(sends)
    posts = sorted(line.time for line in lines if line.kind == "post_send")
    polled = sorted(line.time for line in lines if "opcode=SEND byte_len" in line.text)
    requests = timeline.on(r"QP \d+ \(qp_id \d+\) sends")
    assert sorted(request.start for request in requests) == posts
    assert sorted(request.end for request in requests) == polled
    assert {(request.name, request.arguments["bytes"]) for request in requests} == {("SEND", 100)}
    assert [r.arguments["received"] for r in timeline.on("QP .* receives")] == [100] * 240
    assert sum(call.name == "ibv_create_qp" for call in timeline.on("thread")) == 12
    depths = [counts for name, counts in timeline.counts.items() if name.endswith("send depth")]
    assert [(max(counts), counts[-1]) for counts in depths] == [(4, 0)] * 6
    assert timeline.counts["pinned memory"][-1] == 0

    window = "--since", seconds(posts[100]), "--until", seconds(posts[120])
    in_window = export(tmp_path / "out", *window, sends).on("QP .* sends")
    assert sorted(in_window, key=str) == sorted(
        (r for r in requests if any(posts[100] <= time < posts[120] for time in (r.start, r.end))),
        key=str,
    )


def test_timeline_marks_a_failure(overrun, tmp_path):
    timeline = export(tmp_path / "out", "--errors", overrun)
    (request,) = timeline.on("QP .* sends")
    assert (request.arguments["wr_id"], request.arguments["status"]) == (51, "REM_ACCESS_ERR")
    assert [instant.name for instant in timeline.on(r"CQ \d+")] == ["REM_ACCESS_ERR"]


def test_a_programs_text_stays_text(tmp_path):
    program = os.fsdecode(os.fsencode(tmp_path) + b"/\x1b[2J<i>\xff\n'")
    shutil.copy(TRAFFIC, program)
    record(tmp_path / "t", program, "--count", "3", errors="replace")
    for view in (["show"], ["show", "--source"], ["stat"], ["report", "--html", "-"]):
        text = output(*view, tmp_path / "t")
        assert "\x1b" not in text and "\\x1b[2J" in text and "\\xff\\x0a" in text
    assert "<i>" not in text and "&lt;i&gt;" in text
    name = "\\x1b[2J<i>\\xff\\x0a'"
    assert stat(tmp_path / "t")["processes"][0]["comm"] == name
    assert list(export(tmp_path / "out", tmp_path / "t").processes.values()) == [name]


@pytest.mark.parametrize("view", ["report --html", "export --perfetto"])
def test_a_new_file_is_as_private_as_the_trace(sends, tmp_path, view):
    path = tmp_path / "out"
    command = [RDMATRACE, *view.split(), path, sends]
    subprocess.run(command, check=True, umask=0)
    assert path.stat().st_mode & 0o777 == 0o600
    written = path.read_bytes()

    path.write_bytes(2 * written)
    path.chmod(0o644)
    subprocess.run(command, check=True)
    assert path.stat().st_mode & 0o777 == 0o644 and path.read_bytes() == written


def on_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm", **variables}
    with subprocess.Popen([RDMATRACE, *arguments], stdout=theirs, env=environment):
        os.close(theirs)
        text = os.read(ours, 4096)
        os.close(ours)
    return text


@pytest.mark.parametrize("view", [["show", "--errors"], ["stat", "--errors"]])
def test_colour_follows_the_terminal(overrun, view):
    assert b"\x1b[" in on_terminal(*view, overrun)
    assert b"\x1b[" not in on_terminal(*view, overrun, NO_COLOR="1")
    assert "\x1b[" not in output(*view, overrun)


def test_a_long_read_shows_progress(tmp_path):
    traffic(tmp_path / "t", "--count 30000")
    ours, theirs = pty.openpty()
    command = [RDMATRACE, "export", "--perfetto", "-", tmp_path / "t"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env={}) as view:
        # The pipe holds the view back until the read has become a long one.
        view.stdout.read(1)
        with pytest.raises(subprocess.TimeoutExpired):
            view.wait(0.3)
        view.stdout.read()
    os.write(theirs, b"end")
    text = b""
    while not text.endswith(b"end"):
        text += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert text.startswith(b"\rReading the trace: ") and text.endswith(b"%\r\x1b[Kend")


@pytest.mark.parametrize("view", ["show", "stat", "export --perfetto -", "show --list", "stat -V"])
def test_output_that_goes_nowhere(sends, view):
    reader, writer = os.pipe()
    os.close(reader)
    command = [RDMATRACE, *view.split(), sends]
    closed = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, restore_signals=False)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (-signal.SIGPIPE, b"")
    with open("/dev/full", "w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert result.stderr == "rdmatrace: cannot write the output: No space left on device\n"


@pytest.mark.parametrize(
    "arguments, remedy",
    [
        ("", "see `rdmatrace --help`"),
        ("shwo TRACE", "'shwo' is not a command"),
        ("show", "no trace given"),
        ("show EMPTY", "holds no trace; name the directory that `rdmatrace record` wrote"),
        ("stat TRACE EMPTY/absent", "No such file or directory; name the directory"),
        ("stat --frob TRACE", "see `rdmatrace stat --help`"),
        ("stat TRACE -x", "'-x' is not an option"),
        ("stat --json=1 TRACE", "--json takes no value"),
        ("show TRACE -e", "--event needs a value"),
        ("show -e cq_pol TRACE", "`rdmatrace show --list`"),
        ("show --qp 1,x TRACE", "--qp takes numbers"),
        ("show --since nan TRACE", "--since takes seconds"),
        ("export TRACE", "--perfetto FILE"),
        ("export --perfetto EMPTY/absent/file TRACE", "a directory that you can write to"),
        ("report --html EMPTY/absent/file TRACE", "a directory that you can write to"),
        ("report --html TRACE", "--html needs the FILE to write"),
        ("report --html EMPTY TRACE", "--html needs the FILE to write"),
        ("report --html --json TRACE", "'--json' is an option"),
        ("export --perfetto TRACE", "--perfetto needs the FILE to write"),
        ("export --perfetto /dev/full TRACE", "No space left"),
    ],
)
def test_bad_usage_gets_one_line(sends, tmp_path, arguments, remedy):
    words = arguments.replace("TRACE", str(sends)).replace("EMPTY", str(tmp_path)).split()
    result = rdmatrace(*words)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert remedy in result.stderr


def test_two_dashes_end_the_options(sends, overrun, tmp_path, monkeypatch):
    shutil.copytree(overrun, tmp_path / "-t")
    monkeypatch.chdir(tmp_path)
    assert stat("--", "-t", sends)["totals"] == stat(sends, "--", "-t")["totals"]
    assert stat(sends, "--", "-t")["totals"]["sends"] == 240 + 51
    for command in "snapshot", "top":
        assert "no recording of yours is running in -t " in rdmatrace(command, "--", "-t").stderr


@pytest.mark.parametrize("way", [[], ["--lttng-only"]], ids=["lane", "lttng"])
def test_a_cut_trace_gives_its_start(tmp_path, monkeypatch, way):
    path, scratch = tmp_path / "trace", tmp_path / "scratch"
    traffic(path, "--count 3000", options=way)
    whole = show(path)
    streams = [file for file, data in contents(path).items() if data and file.name != "metadata"]
    longest = max(streams, key=lambda file: file.stat().st_size)
    os.truncate(longest, longest.stat().st_size // 2 + 1)
    before = contents(path)
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    read = [line for line in show("-e", "post_send", path) if line.kind != "lost"]
    assert 1000 < len(read) < 3000
    assert {line.text for line in read} < {line.text for line in whole}
    document = stat(path)
    assert document["totals"]["lost_events"] > 0
    assert f"{longest} is cut short: it stops at byte" in document["gaps"][0]
    assert contents(path) == before and not any(scratch.iterdir())


@pytest.mark.parametrize("seed", range(12))
def test_no_view_fails_on_damage(sends, tmp_path, seed):
    path = shutil.copytree(sends, tmp_path / "trace")
    chance = random.Random(seed)
    for file, data in sorted(contents(path).items()):
        if file.is_dir():
            continue
        data = bytearray(data)
        for _ in range(seed % 3 // 2 if file.name == "metadata" else 1 + 4 * seed):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        file.write_bytes(data)
    for view in (
        "show",
        "show --source --errors",
        "stat",
        "report --html /dev/null",
        "export --perfetto /dev/null",
    ):
        assert rdmatrace(*view.split(), path).returncode in (0, 1), view
