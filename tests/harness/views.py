# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running the views, and reading what they write."""

import json
import re
from collections import defaultdict, namedtuple

from google.protobuf import descriptor_pb2, message_factory

from harness.trace import rdmatrace

Line = namedtuple("Line", "command thread pid time kind text")
Slice = namedtuple("Slice", "name start end arguments")

_LINE = re.compile(r" *(.*)-(\d+) +\[(?:cpu)?(\d+)\] (\d+)\.(\d{9}): ((?:kernel:)?\w+): (.*)")


def output(*arguments, status=0):
    result = rdmatrace(*arguments)
    assert result.returncode == status, result.stderr
    return result.stdout


def show(*arguments):
    lines = []
    for line in output("show", "--ns", *arguments).splitlines():
        command, thread, pid, seconds, ns, kind, text = _LINE.fullmatch(line).groups()
        lines.append(Line(command, int(thread), int(pid), int(seconds + ns), kind, text))
    return lines


def seconds(ns):
    return f"{ns // 10**9}.{ns % 10**9:09}"


def stat(*arguments):
    return json.loads(output("stat", "--json", *arguments))


# The part of Perfetto's schema that a timeline uses: each field's name, number and type.
_SCHEMA = {
    "Trace": "packet 1 TracePacket*",
    "TracePacket": "timestamp 8 uint64, trusted_packet_sequence_id 10 uint32,"
    "track_event 11 TrackEvent, track_descriptor 60 TrackDescriptor",
    "TrackDescriptor": "uuid 1 uint64, name 2 string, process 3 ProcessDescriptor,"
    "thread 4 ThreadDescriptor, parent_uuid 5 uint64, counter 8 CounterDescriptor",
    "ProcessDescriptor": "pid 1 int32, cmdline 2 string*, process_name 6 string",
    "ThreadDescriptor": "pid 1 int32, tid 2 int32, thread_name 5 string",
    "CounterDescriptor": "unit 3 int32",
    "TrackEvent": "debug_annotations 4 DebugAnnotation*, type 9 int32, track_uuid 11 uint64,"
    "name 23 string, counter_value 30 int64",
    "DebugAnnotation": "uint_value 3 uint64, string_value 6 string, name 10 string",
}
_BEGIN, _END, _INSTANT, _COUNTER = 1, 2, 3, 4


def _trace_class():
    file = descriptor_pb2.FileDescriptorProto(name="trace.proto", package="perfetto")
    for message_name, fields in _SCHEMA.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind in map(str.split, fields.split(",")):
            field = message.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            kind = kind.rstrip("*")
            if kind in _SCHEMA:
                field.type, field.type_name = field.TYPE_MESSAGE, f".perfetto.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])["perfetto.Trace"]


class Timeline:
    """An exported file, parsed by Google's protobuf, with its slices and counts by track name."""

    def __init__(self, path):
        trace = _trace_class().FromString(path.read_bytes())
        trace.DiscardUnknownFields()
        assert trace.ByteSize() == path.stat().st_size
        self.slices, self.counts = defaultdict(list), defaultdict(list)
        self.processes, names, events = {}, {}, []
        for packet in trace.packet:
            assert packet.trusted_packet_sequence_id
            if packet.HasField("track_event"):
                assert packet.track_event.track_uuid in names
                events.append(packet)
                continue
            track = packet.track_descriptor
            assert track.uuid not in names and track.parent_uuid in {0, *names}
            names[track.uuid] = track.name or track.thread.thread_name or track.process.process_name
            if track.HasField("process"):
                assert track.process.pid not in self.processes
                self.processes[track.process.pid] = track.process.process_name
        self._pair(events, names)

    def _pair(self, events, names):
        # Each end is written right after its begin. Perfetto sorts by time and pairs them on a
        # stack, which must give the same pairs.
        stacks = defaultdict(list)
        for index, packet in sorted(enumerate(events), key=lambda pair: pair[1].timestamp):
            event, time = packet.track_event, packet.timestamp
            track = event.track_uuid
            arguments = {a.name: a.string_value or a.uint_value for a in event.debug_annotations}
            if event.type == _COUNTER:
                self.counts[names[track]].append(event.counter_value)
            elif event.type == _BEGIN:
                stacks[track].append((index, Slice(event.name, time, None, arguments)))
            elif event.type == _END:
                begun, started = stacks[track].pop()
                assert begun == index - 1, f"{started} does not nest"
                self.slices[names[track]].append(started._replace(end=time))
            else:
                assert event.type == _INSTANT
                self.slices[names[track]].append(Slice(event.name, time, time, arguments))
        assert not any(stacks.values())

    def on(self, pattern):
        """The slices and instants of the tracks whose names match."""
        return [s for name in self.slices if re.fullmatch(pattern, name) for s in self.slices[name]]


def export(path, *arguments):
    output("export", "--perfetto", path, *arguments)
    return Timeline(path)
