# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every call is in the trace once and in order, whichever way it went; or it is counted as lost."""

import json
import os
import re
import signal
from collections import Counter

import pytest

from harness.labels import Labels, assert_totals, summary
from harness.paths import BUILD
from harness.sandbox import CLOCKSOURCE, HAZARDS, TRAFFIC, wait_until
from harness.trace import PROGRAMS, babeltrace, rdmatrace, totals

VARYING = {"pid", "thread", "proc", "parent_pid", "duration", "latency", "latency_ns", "fd"}
ADDRESSES = {"addr", "iova", "remote_addr", "caller", "sge_addr", "start", "end"}
OF_THE_RUN = {"recording_start", "recording_end", "process_exit", "process_end", "module"}


def comparable(path):
    """Each thread's events, less what differs between runs. An address becomes its rank by use."""
    threads, ranks = {}, {}

    def rank(address):
        return ranks.setdefault((thread, address), len(threads[thread]))

    for event in babeltrace(path):
        if event.kind in OF_THE_RUN:
            continue
        thread = event.thread
        calls = threads.setdefault(thread, [])
        fields = {name: value for name, value in event.items() if name not in VARYING}
        # babeltrace2 2.0.4 prints an empty text as whatever that field held in an earlier event.
        for text, is_set in (("dgid", "is_global"), ("path", "path_len")):
            if not fields.get(is_set):
                fields.pop(text, None)
        for name in sorted(ADDRESSES & set(fields)):
            value = fields[name]
            fields[name] = list(map(rank, value)) if isinstance(value, list) else rank(value)
        calls.append((event.provider, event.kind, fields))
    return sorted(threads.values(), key=repr)


def empty_polls(events):
    return sum(event.get("empty_polls", 0) for event in events) + len(events.named("cq_poll", rc=0))


@pytest.mark.parametrize(
    "options",
    [
        "--opcode send --chain 4 --batch 3 --sges 3 --qps 5 --empty-polls 50",
        "--opcode write_imm --extended --srq --chain 2 --signal-every 3 --empty-polls 7",
        "--opcode read --channel --threads 3",
    ],
)
def test_known_counts_both_ways(box, options):
    for way, flags in (("lane", []), ("lttng", ["--lttng-only"])):
        result = box.record(TRAFFIC, "--count", 500, *options.split(), output=way, options=flags)
        made, events = json.loads(result.stdout), babeltrace(box.folder / way)
        assert_totals(box.folder / way, made)
        assert summary(result.stderr) == (len(events), 1, 0)
        assert len(babeltrace(box.folder / way / way).named("post_send")) == made["sends"]
        assert len(events.named("completion")) == made["completions"]
        assert empty_polls(events) == made["empty_polls"]
        assert len(events.named("cq_schedule")) == made["cq_events"]
    assert comparable(box.folder / "lane") == comparable(box.folder / "lttng")


SEEDS = [1, 2, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(3, 13))]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_sequence_is_unharmed_and_comes_back_the_same_both_ways(box, seed):
    command = [PROGRAMS / "sequence", seed, 5000]
    alone = box.run(*command).stdout
    assert box.preloaded(*command).stdout == alone
    assert box.record(*command, output="lane").stdout == alone
    assert box.record(*command, output="lttng", options=["--lttng-only"]).stdout == alone
    (calls,) = comparable(box.folder / "lane")
    assert [calls] == comparable(box.folder / "lttng")

    polled = [int(wr_id) for wr_id in re.findall(r" wc (\d+)", alone)]
    assert [fields["wr_id"] for _, kind, fields in calls if kind == "completion"] == polled
    kinds = Counter(kind for _, kind, _ in calls)
    assert kinds["post_refused"] == len(re.findall(r"^post_\w+ [^0]", alone, re.M)) > 0
    assert kinds["mr_alloc"] == alone.count("\nreg_mr") and len(polled) > 100


@pytest.mark.parametrize("source", ["counter", "hpet"])
@pytest.mark.parametrize("warp", ["none", "smooth", "abrupt", "coarse"])
def test_each_thread_is_in_order_at_full_speed(box, source, warp):
    steps = 15000
    if source != "counter":
        box.pretend(CLOCKSOURCE, source)
    env = {"LD_PRELOAD": BUILD / "tests/lib/libwarp.so", "WARP": warp}
    # LTTng has a stream for each CPU, and nothing orders two of its events that share a tick.
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))] if warp == "coarse" else []
    result = box.record(*pin, HAZARDS, "weave", steps, env=env)
    labels = Labels(box.trace)
    assert summary(result.stderr) == (labels.events, 1, 0)
    assert [len({label for label, _ in calls}) for calls in labels.by_thread()] == [steps] * 3
    assert labels.counts["post_send"] == labels.counts["completion"] > steps
    assert labels.misplaced() == 0


@pytest.mark.full
@pytest.mark.unsanitized
@pytest.mark.parametrize("options", [[], ["--lttng-only"], ["--buffer", "4M"]], ids=str)
def test_a_long_burst_is_whole_and_in_order(box, options):
    box.record(HAZARDS, "weave", 150000, options=["--lossless", *options])
    labels = Labels(box.trace)
    assert labels.counts["post_send"] + labels.counts["mr_alloc"] == 450000
    assert labels.misplaced() == labels.discarded == 0


def test_slow_traffic_is_stamped_when_it_happened(box):
    box.record(TRAFFIC, "--count", 6, "--rate", 20)
    events = babeltrace(box.trace)
    start = events.named("qp_modify")[-1].time
    # Request n waits for n periods from a start that is after that event.
    for n, post in enumerate(events.named("post_send")):
        assert start + n * 49_000_000 < post.time < events.named("qp_destroy")[0].time


@pytest.mark.parametrize("options", [[], ["--lttng-only"]], ids=str)
def test_sigkill_loses_nothing(box, options):
    command = [TRAFFIC, "--kill-after", 20000, "--threads", 2, "--empty-polls", 3]
    result = box.record(*command, options=options, status=-signal.SIGKILL)
    assert_totals(box.trace, json.loads(result.stdout))
    assert Labels(box.trace).counts["post_send"] == 40000


def test_sigkill_from_outside_leaves_no_gap(box):
    run = box.start_record(TRAFFIC, "--count", 10**9, "--rate", 100000)
    wait_until(lambda: [f for f in box.trace.glob("lane/stream_*") if f.stat().st_size > 500000])
    box.signal(signal.SIGKILL, "traffic")
    assert summary(run.finish(-signal.SIGKILL).stderr)[2] == 0
    posts, completions = map(Labels(box.trace).of, ("post_send", "completion"))
    assert posts == list(range(1, len(posts) + 1)) and completions in (posts, posts[:-1])


def overflow(box, options, victim, rounds):
    """Two spells of traffic with `victim` stopped for the second, and then a third."""
    run = box.start_record(HAZARDS, "in-spells", rounds, options=options).until_paused()
    box.signal(signal.SIGSTOP, victim)
    run.resume().until_paused()
    box.signal(signal.SIGCONT, victim)
    return run.resume().until_paused().finish()


@pytest.mark.parametrize("victim", ["rdmatrace", "lttng-consumerd"])
def test_loss_is_counted_exactly_and_shown_everywhere(box, victim):
    rounds, options = 40000, ["--buffer", "4M"]
    box.record(HAZARDS, "in-spells", 0, output="setup")
    if victim == "lttng-consumerd":
        options = ["--lttng-only"]
        box.shrink_shm("32m")
    result = overflow(box, options, victim, rounds)
    labels = Labels(box.trace)
    recorded, _, lost = summary(result.stderr)
    shown = rdmatrace("show", "--event", "lost", box.trace).stdout
    counts = [int(count) for count in re.findall(r"count=(\d+)", shown)]
    # A write is three events and a registration two.
    made = Labels(box.folder / "setup").events + 3 * (3 * rounds + 2 * rounds // 16)
    assert labels.events - labels.notices + lost == made
    assert lost == labels.discarded == sum(counts) == totals(box.trace)["lost_events"] > 0
    assert recorded == labels.events and "try --lossless" in result.stderr
    assert labels.misplaced() == 0


def test_lossless_waits_for_a_stopped_recorder(box):
    options = ["--lossless", "--buffer", "4M"]
    run = box.start_record(HAZARDS, "in-spells", 40000, options=options).until_paused()
    (pid,) = box.pids("hazards")
    run.send_signal(signal.SIGSTOP)
    run.resume()
    wait_until(lambda: "nanosleep" in open(f"/proc/{pid}/wchan").read())
    run.send_signal(signal.SIGCONT)
    assert summary(run.until_paused().finish().stderr)[2] == 0
    assert totals(box.trace)["completions"] == 80000


@pytest.mark.unsanitized
@pytest.mark.parametrize("api", [[], ["--extended"]], ids=str)
def test_fast_lane_makes_no_system_call_once_its_buffer_has_grown(box, api):
    command = [TRAFFIC, "--count", 500000, "--pause-before", "--pause-after", *api]
    run = box.start_record("strace", "-o", "calls", *command, options=["--buffer", "4M"])
    run.finish()
    _, between, _ = (box.folder / "calls").read_text().split('write(2, "paused')
    calls = Counter(re.findall(r"^(\w+)\(", between, re.M))
    # Each of the buffer's 64 chunks is faulted in once. The reads are the program's own.
    assert calls.pop("madvise", 0) < 64
    assert set(calls) <= {"read", "newfstatat", "fstat", "mprotect"} and calls.total() < 6
    # So small a buffer may drop some.
    made = totals(box.trace)
    assert made["sends"] + made["lost_events"] >= 500000
    assert made["sends"] > 64 * 1024 // 60 * 10


def resident_kb(pids):
    texts = (open(f"/proc/{pid}/smaps_rollup").read() for pid in pids)
    return sum(int(re.search(r"^Pss: +(\d+)", text, re.M)[1]) for text in texts)


@pytest.mark.unsanitized
def test_quiet_thread_costs_little(box):
    threads = 100
    run = box.start_record(HAZARDS, "quiet-threads", threads).until_paused()
    pids = box.pids("hazards", "rdmatrace")
    before = resident_kb(pids)
    run.resume().until_paused()
    wait_until(lambda: len(os.listdir(box.trace / "lane")) > threads)
    assert 0 < (resident_kb(pids) - before) / threads < 128
    run.finish()


@pytest.mark.parametrize("way", ["lane", "lttng-only", "bare"])
def test_empty_polls_of_several_threads_are_counted_once(box, way):
    command = [HAZARDS, "spin-together", 200000]
    if way == "bare":
        with box.session():
            box.preloaded(*command)
    else:
        box.record(*command, options=["--lttng-only"] if way != "lane" else [])
    events = babeltrace(box.trace)
    assert empty_polls(events) == 600000 and not events.named("cq_poll")


def test_all_polls(box):
    box.record(TRAFFIC, "--count", 5, "--empty-polls", 300, options=["--all-polls"])
    polls = babeltrace(box.trace).named("cq_poll")
    assert polls.values("rc") == [0] * 300 + [1] * 5 and not any(polls.values("empty_polls"))


@pytest.mark.parametrize(
    "classes, expected",
    [
        ("mr", {"mr_alloc": 2}),
        ("requests", {"post_send": 5}),
        ("cq,MR", {"cq_poll": 5, "completion": 5, "mr_alloc": 2}),
        ("cm", {}),
    ],
)
def test_events_option_chooses_classes(box, classes, expected):
    box.record(TRAFFIC, "--count", 5, options=["--events", classes])
    events = babeltrace(box.trace)
    assert Counter(events.named("mr_alloc", "post_send", "cq_poll", "completion").kinds()) == expected
    assert len(events.named("qp_create")) == 2 and totals(box.trace)["lost_events"] == 0


def test_each_process_says_how_it_ended(box):
    failing = f"{TRAFFIC} --device none-such"
    box.record("sh", "-c", f"{TRAFFIC}; {failing}; {TRAFFIC} --kill-after 5; true")
    events = babeltrace(box.trace)
    ends = {event["proc"]: event for event in events.named("process_exit")}
    in_order = [ends[start["proc"]] for start in events.named("process_start")]
    assert [(end["abrupt"], end["exit_status"]) for end in in_order] == [(0, 0), (0, 1), (1, 0)]
    assert rdmatrace("show", "--errors", box.trace).stdout.count("process_exit") == 2


def test_an_end_is_seen_though_the_parent_never_reaps(box):
    run = box.start_record("sh", "-c", f"{TRAFFIC} --kill-after 5 >/dev/null & exec cat")
    wait_until(lambda: "abrupt=1" in rdmatrace("show", "-e", "process_exit", box.trace).stdout)
    run.finish()
