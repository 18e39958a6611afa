#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Time each view on large traces, beside babeltrace2 on the same trace.

The traces are recorded over the stand-in device, and deleted afterwards. Output goes to /dev/null.
Each command keeps its best CPU time, user and system, of all its processes together, and the
highest peak RSS of any one of them.
"""

import argparse
import math
import os
import resource
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from run import BUILD, RDMATRACE, number

TRAFFIC = BUILD / "tests/bin/traffic"
# A post, a poll and a completion.
EVENTS_PER_REQUEST = 3
RANKS = 256

# For each view: its arguments, the babeltrace2 that it is held against, and by what factor.
DECODE, PRINT = "babeltrace2 -o dummy", "babeltrace2"
VIEWS = {
    "read only": (["show", "-e", "lost"], DECODE, 0),
    "show": (["show"], PRINT, 5),
    "stat": (["stat"], DECODE, 5),
    "report": (["report"], DECODE, 5),
    "report --html": (["report", "--html", os.devnull], DECODE, 0),
    "export": (["export", "--perfetto", os.devnull], DECODE, 5),
}


def record(folder: Path, *command: object, options: tuple[str, ...] = ("--lossless",)) -> None:
    subprocess.run(
        [RDMATRACE, "record", *options, "-o", folder, "--", *map(str, command)],
        env=os.environ | {"LD_LIBRARY_PATH": str(BUILD / "tests/standin")},
        capture_output=True,
        check=True,
    )


def record_events(folder: Path, events: int, options: tuple[str, ...] = ("--lossless",)) -> None:
    record(folder, TRAFFIC, "--count", events // EVENTS_PER_REQUEST, "--qps", 4, options=options)


def record_set_up(folder: Path, case: str) -> None:
    record(folder, BUILD / "tests/bin/calls", "--bursts", 1, "--operations", 1, case)


def record_ranks(folder: Path) -> None:
    folder.mkdir()
    for rank in range(RANKS):
        record(folder / f"rank{rank}", TRAFFIC, "--count", 2000, "--qps", 8, "--threads", 2)


def write_kernel_polls(folder: Path) -> None:
    """Ten million of the kernel's cq_poll on two CPUs, which no guest could make in time."""
    record(folder, "true")
    preamble = (folder / "lane/metadata").read_text().partition("event {")[0].partition("enum ")[0]
    uuid = bytes.fromhex(preamble.split('"')[1].replace("-", ""))
    fields = "u32 _cpu,u32 _thread,x32 _irq_flags,text _comm[16],u32 _cq_id,s32 _requested,s32 _rc"
    for path in (folder / "lane").iterdir():
        path.unlink()
    (folder / "kernel").mkdir()
    (folder / "kernel/metadata").write_text(
        preamble + 'env {\n\trdmatrace_kernel = "";\n};\n\n'
        'env {\n\ttext_0 = "cq.id={cq_id:u} requested {requested:d}, returned {rc:d}";\n};\n\n'
        'event {\n\tname = "kernel:cq_poll";\n\tid = 0;\n\tstream_id = 0;\n\tfields := struct {\n'
        + "".join(f"\t\t{field};\n" for field in fields.split(","))
        + "\t};\n};\n"
    )
    for cpu in range(2):
        events = b"".join(
            struct.pack("<BIIII16sIii", 0, 2 * n + cpu, cpu, 60, 0, b"kworker/u5:0", n % 8, 16, n % 17)
            for n in range(5000)
        )
        with open(folder / f"kernel/stream_{cpu}", "wb") as stream:
            for n in range(1000):
                start, bits = (n + 1) << 32, 8 * (80 + len(events))
                head = 0xC1FC1FC1, uuid, 0, cpu, start, start + 10000, bits, bits, n, 0
                stream.write(struct.pack("<I16sI7Q", *head) + events)


# For each case: how to record it, and whether the factors are targets for it.
CASES = {
    "1M": (lambda folder: record_events(folder, 10**6), True),
    "10M": (lambda folder: record_events(folder, 10**7), True),
    "100000-mrs": (lambda folder: record_set_up(folder, "register-100000"), False),
    "20000-qps": (lambda folder: record_set_up(folder, "10000-qps"), False),
    "lttng-only": (lambda f: record_events(f, 10**6, ("--lossless", "--lttng-only")), True),
    "kernel-10M": (write_kernel_polls, True),
    "256-ranks": (record_ranks, False),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[object], rounds: int) -> tuple[float, float]:
    """Seconds, and megabytes."""
    best, peak = float("inf"), 0
    for _ in range(rounds):
        with tempfile.NamedTemporaryFile("r") as usage:
            start = cpu_seconds()
            # A child of this interpreter would start with the interpreter's peak.
            done = subprocess.run(
                ["time", "-q", "-f", "%M", "-o", usage.name, *command],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            best = min(best, cpu_seconds() - start)
            peak = max(peak, int(usage.read()))
        if done.returncode > (command[1] == "report"):
            sys.exit(f"{command} failed:\n{done.stderr}")
    return best, peak / 1000


def run_case(case: str, rounds: int, peer_rounds: int) -> bool:
    make, has_targets = CASES[case]
    with tempfile.TemporaryDirectory(prefix="rdmatrace-bench-") as parent:
        trace = Path(parent, "trace")
        make(trace)
        size = sum(file.stat().st_size for file in trace.rglob("*") if file.is_file())
        print(f"\n{f'{case} ({size / 1e6:.0f} MB)':<24}{'CPU, s':>9}{'RSS, MB':>9}{'faster':>9}")
        # babeltrace2's time grows with the number of streams times the number of events.
        peers = {DECODE: math.nan, PRINT: math.nan}
        for peer in peers if make is not record_ranks else ():
            peers[peer], megabytes = measure([*peer.split(), trace], peer_rounds)
            print(f"{peer:<24}{peers[peer]:>9.3f}{megabytes:>9.1f}", flush=True)
        met = True
        for name, (arguments, peer, target) in VIEWS.items():
            seconds, megabytes = measure([RDMATRACE, *arguments, trace], rounds)
            factor = peers[peer] / seconds
            missed = has_targets and factor < target
            remark = f"  MISSED: {target}x" if missed else ""
            faster = number(factor, unit="x")
            print(f"{name:<24}{seconds:>9.3f}{megabytes:>9.1f}{faster:>9}{remark}", flush=True)
            met &= not missed
        return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of: {' '.join(CASES)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each view (3)")
    parser.add_argument("--peer-rounds", type=int, default=3, help="runs of babeltrace2 (3)")
    options = parser.parse_args()
    for case in set(options.cases) - set(CASES):
        parser.error(f"there is no case '{case}'")
    met = [run_case(case, options.rounds, options.peer_rounds) for case in options.cases or CASES]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
