# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Recording, and reading traces back with a stock babeltrace2."""

import json
import os
import re
import subprocess

from harness.paths import BIN, BUILD, LIB

RDMATRACE = BIN / "rdmatrace"
PRELOAD = LIB / "librdmatrace.so"
PROGRAMS = BUILD / "tests" / "bin"
STANDIN = BUILD / "tests" / "standin"

_LINE = re.compile(r"\[(\d+)\.(\d{9})\] (?:\S+ )?(\w+):(\w+): (.*)")
_FIELD = re.compile(
    r'(\w+) = (?:\( (?:"(\w+)"|<unknown>) : container = (\d+) \)|"((?:[^"\\]|\\.)*)"'
    r"|\[ ((?:\[\d+\] = \w+,? )*)\]|(-?\w+))"
)


class Event(dict):
    """Its fields, also as attributes. An enumeration is its word, or its number if it has none."""

    __getattr__ = dict.__getitem__

    def __init__(self, line):
        seconds, ns, self.provider, self.kind, fields = _LINE.fullmatch(line).groups()
        self.time = int(seconds + ns)
        for match in _FIELD.finditer(fields):
            name, word, container, text, items, number = match.groups()
            if container is not None:
                self[name] = word or int(container)
            elif items is not None:
                self[name] = [int(item, 0) for item in re.findall(r"= (\w+)", items)]
            else:
                self[name] = text if number is None else int(number, 0)
        self.pop("cpu_id", None)

    def __repr__(self):
        return f"{self.kind}{dict(self)}"


class Events(list):
    def named(self, *kinds, **fields):
        return Events(
            event
            for event in self
            if event.kind in kinds and all(event[name] == fields[name] for name in fields)
        )

    def one(self, kind, **fields):
        (event,) = self.named(kind, **fields)
        return event

    def of_process(self, words):
        """The events of the processes whose command lines have these words."""
        procs = {e.proc for e in self.named("process_start") if words in e.cmdline}
        assert procs, words
        return Events(event for event in self if event.proc in procs)

    def values(self, field):
        return [event[field] for event in self]

    def rows(self, fields):
        return [tuple(event[name] for name in fields.split()) for event in self]

    def kinds(self):
        return [event.kind for event in self]


def discarded(warnings):
    """How many events babeltrace2 warned were lost."""
    return sum(map(int, re.findall(r"discarded (\d+) event", warnings)))


def babeltrace(path):
    """Every event under `path`, and in .discarded how many babeltrace2 says were lost."""
    command = ["babeltrace2", "--clock-seconds", "--no-delta", path]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr[-2000:]
    events = Events(map(Event, result.stdout.splitlines()))
    events.discarded = discarded(result.stderr)
    return events


def contents(path):
    """Each file under `path` with its bytes, and each folder with None."""
    return {each: each.read_bytes() if each.is_file() else None for each in path.rglob("*")}


def standin_env(**extra):
    return {**os.environ, "LD_LIBRARY_PATH": str(STANDIN), **extra}


def record_argv(path, command, options=()):
    return [str(word) for word in (RDMATRACE, "record", "-o", path, *options, "--", *command)]


def record(path, *command, options=(), env=None, check=True, **arguments):
    """Record a command over the stand-in device."""
    result = subprocess.run(
        record_argv(path, command, options),
        env=standin_env(**env or {}),
        capture_output=True,
        text=True,
        timeout=120,
        **arguments,
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def rdmatrace(*arguments):
    command = [RDMATRACE, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def totals(*paths):
    result = rdmatrace("stat", "--json", *paths)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["totals"]
