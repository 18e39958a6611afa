# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Traces of many hosts."""

import re
import uuid
from collections import defaultdict

from harness.views import show


def move_to_host(path, number, skew_ns=0):
    """Make a trace look recorded on another machine, whose wall clock is `skew_ns` ahead.

    LTTng's metadata is in packets, so no edit changes its length. The padding of a later packet
    may hold a stale copy of the first, so only the first match counts.
    """
    boot_id = str(uuid.UUID(int=number + 1)).encode()
    for file in path.rglob("metadata"):
        text = file.read_bytes()
        text, moved = re.subn(
            rb'(?s)(\nclock \{.*?uuid = ")[^"]*', lambda m: m[1] + boot_id, text, count=1
        )
        text, skewed = re.subn(
            rb"(?<=\toffset = )\d{19}", lambda m: b"%d" % (int(m[0]) + skew_ns), text, count=1
        )
        assert moved == skewed == 1
        file.write_bytes(text)


def early_receives(*arguments):
    """Between two processes: how many messages were received, and how many before their post."""
    in_flight, received, early = defaultdict(int), 0, 0
    lines = show("-e", "post_send,completion", *arguments)
    # A client that was refused has only flushes.
    ends = {(line.command, line.pid) for line in lines if line.kind == "post_send"}
    for line in lines:
        end = line.command, line.pid
        if line.kind == "post_send" and "opcode=SEND " in line.text:
            in_flight[end] += 1
        elif "status=SUCCESS opcode=RECV " in line.text:
            (sender,) = ends - {end}
            in_flight[sender] -= 1
            received += 1
            early += in_flight[sender] < 0
    return received, early
