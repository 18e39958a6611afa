#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Measure the nanoseconds that tracing adds to a verbs call, over the stand-in device.

Each case runs five ways in turn, round after round, and each way keeps its best burst: untraced;
the peer, which is one plain LTTng-UST tracepoint for each request, completion or empty poll;
preloaded with nothing recording; under `rdmatrace record`; and under `record --flight`.
"""

import argparse
import contextlib
import json
import math
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RDMATRACE_BUILD") or ROOT / "build").resolve()
CALLS = BUILD / "tests/bin/calls"
RDMATRACE = BUILD / "bin/rdmatrace"
PRELOAD = BUILD / "lib/librdmatrace.so"

IDLE_TARGET_NS = 3
THREADS_TARGET = 1.2
# An event that LTTng discards costs less than one it records.
PEER_MUST_RECORD = 0.95


@dataclass(frozen=True)
class Target:
    """Every case must also lose nothing."""

    times_cheaper: int = 0
    added_ns: int = 0
    # With two busy threads the tracer's own process takes wall time from one of them.
    clock: str = "wall_ns"


TARGETS = {
    "1-qp": Target(times_cheaper=10),
    "256-qps": Target(times_cheaper=6),
    "empty-poll": Target(times_cheaper=30),
    "2-threads": Target(clock="cpu_ns"),
    "extended": Target(times_cheaper=5),
    "chain-16": Target(times_cheaper=5),
    "batch-16": Target(times_cheaper=5),
    "receives": Target(times_cheaper=5),
    "4-sges": Target(times_cheaper=5),
    "10000-qps": Target(times_cheaper=5),
    "register": Target(added_ns=2000),
    "register-100000": Target(added_ns=2000),
    "cm": Target(added_ns=2000),
    "sustained": Target(),
}

Figures = dict[str, float]
Command = list[str | Path]


def run(command: Command, **environment: str) -> str:
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout


def time_calls(command: Command, **environment: str) -> Figures:
    output = run(command, LD_LIBRARY_PATH=str(BUILD / "tests/standin"), **environment)
    return json.loads(output.splitlines()[0])


def lttng(*arguments: str | Path) -> None:
    run(["lttng", "--no-sessiond", *arguments])


def daemon_answers() -> bool:
    return subprocess.run(["lttng", "--no-sessiond", "list"], capture_output=True).returncode == 0


@contextlib.contextmanager
def session_daemon() -> Iterator[None]:
    """Use the daemon that runs, or else one that lasts as long as the block."""
    if daemon_answers():
        yield
        return
    with subprocess.Popen(["lttng-sessiond", "--no-kernel", "--quiet"]) as daemon:
        try:
            while not daemon_answers():
                if daemon.poll() is not None:
                    sys.exit("lttng-sessiond did not start: run it by hand to see why")
                time.sleep(0.02)
            yield
        finally:
            daemon.terminate()
            try:
                daemon.wait(10)
            except subprocess.TimeoutExpired:
                daemon.kill()


def untraced(arguments: Command, folder: Path) -> Figures:
    return time_calls([CALLS, *arguments])


def peer(arguments: Command, folder: Path) -> Figures:
    session = f"bench-peer-{os.getpid()}"
    with session_daemon():
        lttng("create", session, "--output", folder)
        try:
            lttng("enable-channel", "-u", "-s", session, "--subbuf-size=2M", "--num-subbuf=8", "c")
            lttng("enable-event", "-u", "-s", session, "-c", "c", "bench_peer:*")
            lttng("start", session)
            figures = time_calls([CALLS.with_name("calls-peer"), *arguments])
        finally:
            lttng("destroy", session)
    counts = run(["babeltrace2", folder, "-c", "sink.utils.counter", "-p", "step=+0"])
    recorded = sum(map(int, re.findall(r"(\d+) Event messages?", counts)))
    if recorded < PEER_MUST_RECORD * figures["operations"]:
        sys.exit(
            f"the peer recorded {recorded} of {figures['operations']} events, so its time means "
            "nothing: run on an idle machine, with room in /dev/shm"
        )
    return figures


def idle(arguments: Command, folder: Path) -> Figures:
    return time_calls([CALLS, *arguments], LD_PRELOAD=str(PRELOAD))


def flight(arguments: Command, folder: Path) -> Figures:
    """The command fails at its end, so that the window is saved and can be checked."""
    script = '"$@" && exit 9'
    command: Command = [RDMATRACE, "record", "--flight", "-o", folder, "--", "sh", "-c", script, "sh"]
    figures = time_calls(["sh", "-c", '"$@"; [ $? = 9 ]', "sh", *command, CALLS, *arguments])
    return with_losses(figures, folder)


def record(arguments: Command, folder: Path) -> Figures:
    figures = time_calls([RDMATRACE, "record", "-o", folder, "--", CALLS, *arguments])
    return with_losses(figures, folder)


def with_losses(figures: Figures, folder: Path) -> Figures:
    totals = json.loads(run([RDMATRACE, "stat", "--json", folder]))["totals"]
    if not totals["mr_deregistered"] + totals["mr_registered"] + totals["sends"]:
        sys.exit("record left an empty trace, so its time means nothing")
    return figures | {"lost": totals["lost_events"]}


WAYS: dict[str, Callable[[Command, Path], Figures]] = {
    way.__name__: way for way in (untraced, peer, idle, record, flight)
}

RECORDING = "record", "flight"


@dataclass
class Result:
    """A way that was not run reads as NaN, which misses no target."""

    case: str
    runs: dict[str, list[Figures]]

    def best(self, way: str, clock: str = "") -> float:
        clock = clock or TARGETS[self.case].clock
        return min((figures[clock] for figures in self.runs.get(way, [])), default=math.nan)

    def added(self, way: str) -> float:
        return self.best(way) - self.best("untraced")

    def times_cheaper(self, way: str) -> float:
        return math.inf if self.added(way) <= 0 else self.added("peer") / self.added(way)

    def lost(self) -> float:
        counts = [figures["lost"] for way in RECORDING for figures in self.runs.get(way, [])]
        return sum(counts) if counts else math.nan

    def misses(self) -> list[str]:
        target = TARGETS[self.case]
        missed = {
            way: self.times_cheaper(way) < target.times_cheaper
            or 0 < target.added_ns <= self.added(way)
            for way in RECORDING
        }
        missed |= {
            "idle": not target.added_ns and self.added("idle") > IDLE_TARGET_NS,
            "loss": self.lost() > 0,
        }
        return [name for name, is_missed in missed.items() if is_missed]


def measure(case: str, ways: list[str], rounds: int, bursts: int) -> Result:
    result = Result(case, {way: [] for way in ways})
    for _ in range(rounds):
        for way in ways:
            with tempfile.TemporaryDirectory(prefix="rdmatrace-bench-") as folder:
                figures = WAYS[way](["--bursts", str(bursts), case], Path(folder, "trace"))
            result.runs[way].append(figures)
    return result


def number(value: float, digits: int = 1, unit: str = "") -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}f}{unit}"


def print_row(case: str, *cells: str, remark: str = "") -> None:
    print(f"{case:<16}{''.join(f'{cell:>9}' for cell in cells)}  {remark}".rstrip(), flush=True)


def print_result(result: Result) -> None:
    target = TARGETS[result.case]
    wanted = f"{target.times_cheaper}x" if target.times_cheaper else "no loss"
    print_row(
        result.case,
        number(result.best("untraced")),
        *(number(result.added(way)) for way in ("peer", "idle", *RECORDING)),
        *(number(result.times_cheaper(way), unit="x") for way in RECORDING),
        f"<{target.added_ns}" if target.added_ns else wanted,
        number(result.lost(), digits=0),
        remark=f"MISSED: {', '.join(result.misses())}" if result.misses() else "",
    )


def threads_scale(one: Result, two: Result) -> bool:
    """Print, and judge, how a second thread changes a recorded call's CPU time."""
    alone, together = one.best("record", "cpu_ns"), two.best("record", "cpu_ns")
    holds = together <= THREADS_TARGET * alone
    print(
        f"\nThread CPU time of a recorded call: {alone:.1f} ns with one thread, {together:.1f} "
        f"with two ({together / alone - 1:+.0%}; target {THREADS_TARGET - 1:+.0%} at most)"
        f"{'' if holds else '  MISSED'}"
    )
    return holds


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(TARGETS)} (all)")
    parser.add_argument("--rounds", type=int, default=2, help="runs of each way (2)")
    parser.add_argument("--bursts", type=int, default=5, help="bursts in each run (5)")
    parser.add_argument("--skip", action="append", default=[], choices=list(WAYS)[1:])
    parser.add_argument("--check", action="store_true", help="exit with 1 if a target is missed")
    options = parser.parse_args()
    for case in options.cases:
        if case not in TARGETS:
            parser.error(f"no case {case!r}: see --help")
    if min(options.rounds, options.bursts) < 1:
        parser.error("--rounds and --bursts must be at least 1")
    return options


def main() -> int:
    options = parse_arguments()
    ways = [way for way in WAYS if way not in options.skip]
    for way, path in ("untraced", CALLS), ("idle", PRELOAD), ("record", RDMATRACE):
        if way in ways and not path.exists():
            sys.exit(f"{path} is missing: run ./build.sh bench")
    # Leave by exception, so that the session and the daemon are cleaned up.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))

    print(f"Nanoseconds a call: untraced, and added. Idle may add {IDLE_TARGET_NS} to the data path.")
    print_row(*"case untraced +peer +idle +record +flight cheaper flight target lost".split())
    results = {}
    for case in options.cases or TARGETS:
        results[case] = measure(case, ways, options.rounds, options.bursts)
        print_result(results[case])
    holds = not any(result.misses() for result in results.values())
    if "record" in ways and {"1-qp", "2-threads"} <= results.keys():
        holds &= threads_scale(results["1-qp"], results["2-threads"])
    return int(options.check and not holds)


if __name__ == "__main__":
    sys.exit(main())
