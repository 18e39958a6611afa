# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's own trace points say what ours must be called, hold and print."""

import re
from collections import Counter

import pytest

from harness.ftrace import TRACING
from harness.trace import PROGRAMS, babeltrace, rdmatrace, record
from harness.verbs import EVERY_VERB
from harness.workloads import WORKLOADS, record_in

SYSTEMS = ["rdma_cma", "rdma_core", "ib_mad", "ib_umad"]
# The kernel dropped the first, and has yet to gain the second.
OURS_ONLY = {"cm_id_create", "mr_crypto_alloc"}
# These are decided inside the kernel, or concern only its own consumers.
KERNELS_ONLY = re.compile(
    r"cm_send_mra|cm_sent_dre[pq]|cq_drain_complete|ib_mad_(handle_|ib_send_mad|\w+_(handler|resend))"
)
CONVERSION = re.compile(r"%(?:pISpc|pI6c|(?:0(\d+))?l*([udxs]))")


def texts(output):
    """(event, text) for each line of ftrace's or of `rdmatrace show`."""
    return re.findall(r"^.* \d+\.\d+: (\w+): (.*)$", output, re.M)


@pytest.fixture(scope="module")
def formats(guest):
    """For each of the kernel's events: its system, its fields and its printf format."""
    script = f"cd {TRACING}/events && tail -n +1 {{{','.join(SYSTEMS)}}}/*/format"
    files = re.findall(
        r"==> (\w+)/(\w+)/format <==(.*?)print fmt: \"(.*?)\",", guest.run(script).stdout, re.S
    )
    return {
        name: (
            system,
            set(re.findall(r"field:.* (?!common_)(\w+)(?:\[\d+\])?;\toffset", body)),
            text,
        )
        for system, name, body, text in files
    }


@pytest.fixture(scope="module")
def both(guest, tmp_path_factory):
    """One run of programs that cause the CM's and the MAD events, as we and as ftrace saw it."""
    instance = f"{TRACING}/instances/oracle"
    script = f"""set -e
        mkdir {instance}
        trap 'rmdir {instance}' EXIT
        echo 1 | tee {instance}/events/{{rdma_cma,rdma_core/mr_dereg,ib_umad}}/enable >/dev/null
        {WORKLOADS["rping"]}
        {PROGRAMS / "connections"} rejected datagram
        {WORKLOADS["mads"]} >/dev/null
        cat {instance}/trace"""
    recording = record_in(guest, tmp_path_factory.mktemp("oracle") / "trace", script)
    return recording, texts(rdmatrace("show", recording.path).stdout), texts(recording.stdout)


@pytest.fixture(scope="module")
def ours(both, tmp_path_factory):
    """Traces that between them have each event but cm_remove_one, and their text."""
    path = tmp_path_factory.mktemp("oracle") / "trace"
    record(path, EVERY_VERB, "completion-events", "mkeys")
    return both[0].events + babeltrace(path), both[1] + texts(rdmatrace("show", path).stdout)


def pattern_of(format):
    """A regular expression for what a printf format prints."""

    def conversion(match):
        width, letter = match.groups()
        if letter == "x":
            return f"[0-9a-f]{{{width}}}" if width else "(?:0|[1-9a-f][0-9a-f]*)"
        return {"u": r"\d+", "d": r"-?\d+", "s": r"\w+", None: r"[][\da-f.:]*"}[letter]

    return CONVERSION.sub(conversion, re.escape(format))


def test_names_and_fields_are_the_kernels(formats, ours):
    mirrored = {event.kind: event for event in ours[0] if event.provider in SYSTEMS}
    expected = {name for name in formats if not KERNELS_ONLY.match(name)} | OURS_ONLY
    # test_connections removes a device. Its event is of one class with cm_add_one.
    assert set(mirrored) == expected - {"cm_remove_one"}
    for name in set(mirrored) - OURS_ONLY:
        system, fields, _ = formats[name]
        assert fields and (system, set()) == (
            mirrored[name].provider,
            fields - set(mirrored[name]),
        ), name


def test_text_is_the_kernels_with_our_fields_after(formats, ours):
    lines = [(name, text) for name, text in ours[1] if name in formats]
    assert len(lines) > 100
    for name, text in lines:
        assert re.fullmatch(pattern_of(formats[name][2].rstrip()) + r"( +\w+=\S*)* ?", text), name


def comparable(lines, formats, *names):
    """The kernel's part of these events' text, less the ids, which each side has its own of."""
    found = Counter()
    for name, text in lines:
        if name in names:
            text = re.sub(r"\(einval\)|\b0\.0\.0\.0:0\b", "", text)
            text = re.match(pattern_of(formats[name][2].rstrip()), text)[0]
            found[name, re.sub(r"(cm|pd)\.id=\d+ ", "", text)] += 1
    assert {name for name, _ in found} == set(names)
    return found


def test_requests_are_the_kernels(formats, both):
    names = "cm_send_req cm_send_rep cm_send_rtu cm_send_sidr_req cm_send_sidr_rep cm_send_rej"
    names = [*names.split(), "cm_disconnect", "cm_req_handler", "cm_id_attach"]
    _, shown, kernels = both
    assert comparable(shown, formats, *names) == comparable(kernels, formats, *names)


@pytest.mark.parametrize("name", ["cm_event_handler", "cm_event_done"])
def test_events_addresses_and_statuses_are_the_kernels(formats, both, name):
    _, shown, kernels = both
    # librdmacm answers a response itself, and gives the program ESTABLISHED in its place.
    kernels = [
        (n, t.replace("CONNECT_RESPONSE", "ESTABLISHED").replace("(5/", "(9/")) for n, t in kernels
    ]
    fetched, queued = comparable(shown, formats, name), comparable(kernels, formats, name)
    assert not fetched - queued
    # rping may end before it fetches these.
    assert all(re.search("DISCONNECTED|TIMEWAIT_EXIT", text) for _, text in queued - fetched)


def test_we_register_no_memory_of_our_own(both):
    _, shown, kernels = both
    assert [name for name, _ in kernels].count("mr_dereg") == 7
    assert [name for name, _ in shown].count("mr_dereg") == 7


def test_mad_headers_are_the_kernels(formats, both):
    names = "ib_umad_write", "ib_umad_read_recv", "ib_umad_read_send"

    # For a send, the kernel prints a length field that libibumad does not fill in.
    def headers(lines):
        sent = [(n, t if n == names[1] else re.sub(r" len \d+", " len 0", t)) for n, t in lines]
        return comparable(sent, formats, *names)

    assert headers(both[1]) == headers(both[2])
