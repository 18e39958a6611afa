# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The labels that the programs of tests/hazards put on their calls, read with a stock babeltrace2.

A request's label is its wr_id, and a registration's is its iova.
"""

import re
import subprocess
from collections import Counter, defaultdict

from harness.trace import discarded, totals

_LABELLED = re.compile(
    r":(post_send|completion|mr_alloc): .*?\{ pid = \d+, thread = (\d+), proc = (\w+), "
    r".*?(?:wr_id|length = 1, iova) = (\w+)"
)
_RANK = {"post_send": 0, "completion": 1, "mr_alloc": 2}


class Labels:
    def __init__(self, path):
        result = subprocess.run(["babeltrace2", path], capture_output=True, errors="replace")
        assert result.returncode == 0, result.stderr[-2000:]
        self.events = result.stdout.count("\n")
        self.notices = result.stdout.count(" rdma_verbs:lost: ")
        self.discarded = discarded(result.stderr)
        self.calls = [
            (kind, (proc, thread), int(label, 0))
            for kind, thread, proc, label in _LABELLED.findall(result.stdout)
        ]
        self.counts = Counter(kind for kind, _, _ in self.calls)
        self.kinds = Counter(re.findall(r" rdma_\w+:(\w+): ", result.stdout))

    def of(self, kind):
        return [label for its_kind, _, label in self.calls if its_kind == kind]

    @property
    def writes(self):
        assert self.of("post_send") == self.of("completion")
        return self.of("post_send")

    @property
    def registrations(self):
        return self.of("mr_alloc")

    def by_thread(self):
        threads = defaultdict(list)
        for kind, thread, label in self.calls:
            threads[thread].append((label, _RANK[kind]))
        return list(threads.values())

    def misplaced(self):
        """How many events come no later in their thread's calls than the one shown before them."""
        return sum(a >= b for calls in self.by_thread() for a, b in zip(calls, calls[1:]))


def summary(stderr):
    """The events, processes and losses that `record` ends with."""
    match = re.search(r"recorded ([\d,]+) events from (\d+) process(?:es)?, (\S+) lost", stderr)
    assert match, stderr
    return tuple(int(word.replace(",", "").replace("none", "0")) for word in match.groups())


def assert_totals(path, made):
    """`made` is what `traffic` printed."""
    names = ("sends", "receives", "completions", "bytes_sent", "mr_registered", "mr_deregistered")
    found = totals(path)
    assert [found[name] for name in names] == [made[name] for name in names], (found, made)
    assert found["lost_events"] == 0
