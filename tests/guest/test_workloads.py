# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Real programs: each trace holds what its program was told to do."""

from collections import Counter

import pytest

from harness.trace import totals
from harness.workloads import COUNT, SIZE, WORKLOADS, every_workload, workload

BOTH_WAYS = {("SEND", SIZE): 2 * COUNT}
ONE_WAY = {("SEND", SIZE): COUNT}
# Each of three pings: two buffers advertised, a READ, a WRITE, and two go-aheads.
RPING = {("SEND", 16): 12, ("RDMA_READ", 64): 3, ("RDMA_WRITE", 64): 3}

# How many requests of each opcode and size. With `...`, the program also sends others of its own.
SENDS = {
    "rping": RPING,
    "rping-ipv6": RPING,
    "rping-own-qp": RPING,
    "ucmatose": {("SEND", SIZE): 2 * 2 * COUNT},
    "udaddy": {("SEND_WITH_IMM", SIZE): 2 * COUNT},
    "mckey": {("SEND_WITH_IMM", SIZE): COUNT},
    "rdma_server": {("SEND", 16): 2},
    "rstream": {("RDMA_WRITE_WITH_IMM", SIZE): 2 * COUNT, ...: ...},
    "cmtime": {},
    "mads": {},
    "rc_pingpong": BOTH_WAYS,
    "rc_pingpong-events": BOTH_WAYS,
    "rc_pingpong-extended": BOTH_WAYS,
    "uc_pingpong": BOTH_WAYS,
    "ud_pingpong": BOTH_WAYS,
    "srq_pingpong": BOTH_WAYS,
    "ib_send_bw": ONE_WAY,
    "ib_send_bw-cm": {**ONE_WAY, ...: ...},
    "ib_send_bw-events": ONE_WAY,
    "ib_write_bw": {("RDMA_WRITE", SIZE): COUNT},
    "ib_write_bw-chains": {("RDMA_WRITE", SIZE): COUNT},
    "ib_read_lat": {("RDMA_READ", SIZE): COUNT},
    "ib_atomic_bw": {("ATOMIC_FETCH_AND_ADD", 8): COUNT},
    "qperf": ONE_WAY,
    "fi_pingpong": {**BOTH_WAYS, ...: ...},
    "fio": {("RDMA_WRITE", 4096): COUNT, ...: ...},
    # Eight bytes, behind UCX's header of one.
    "ucx_perftest": {("SEND", 9): 2 * COUNT, ...: ...},
    # Behind libfabric's header of 64: NetPIPE's three trials, and a hundred rounds to time first.
    "openmpi": {("SEND", SIZE + 64): 2 * (3 * COUNT + 100), ...: ...},
}
assert set(SENDS) == set(WORKLOADS)


@pytest.mark.parametrize("name", every_workload())
def test_requests_are_those_asked_for(recorded, name):
    events = recorded(name).events
    sends = events.named("post_send")
    seen = Counter((send.opcode, sum(send.sge_length)) for send in sends)
    expected = dict(SENDS[name])
    if expected.pop(..., None):
        seen = {key: seen[key] for key in expected}
    assert seen == expected
    assert not events.discarded and not events.named("lost", "post_refused", "bypass")
    assert "adopted" not in [event.get("call") for event in events]

    completions = events.named("completion")
    assert sum(events.named("cq_poll").values("rc")) == len(completions)
    counted = totals(recorded(name).path)
    assert (counted["sends"], counted["completions"]) == (len(sends), len(completions))
    assert counted["bytes_sent"] == sum(map(sum, sends.values("sge_length")))


@pytest.mark.parametrize(
    "name, sent, received",
    [
        workload("rping", 18, 12),
        workload("rc_pingpong", 2 * COUNT, 2 * COUNT),
        workload("rc_pingpong-events", 2 * COUNT, 2 * COUNT),
        # perftest signals one request in as many as -Q says, and by default in all of these.
        workload("ib_write_bw", 1, 0),
        workload("ib_write_bw-chains", COUNT // 8, 0),
        workload("ib_send_bw-events", 1, COUNT),
        workload("ib_read_lat", COUNT, 0),
        workload("rc_pingpong-extended", 2 * COUNT, 2 * COUNT),
        workload("srq_pingpong", 2 * COUNT, 2 * COUNT),
        workload("mckey", 0, COUNT),
        workload("qperf", COUNT, COUNT),
    ],
)
def test_completions(recorded, name, sent, received):
    opcodes = recorded(name).events.named("completion", status="SUCCESS").values("opcode")
    assert (len(opcodes) - opcodes.count("RECV"), opcodes.count("RECV")) == (sent, received)


def test_babeltrace_shows_rping_as_the_kernel_cannot(recorded):
    events = recorded("rping").events
    client = events.of_process("rping -c")
    steps = ["ADDR_RESOLVED", "ROUTE_RESOLVED", "ESTABLISHED"]
    for kind in "cm_event_handler", "cm_event_done":
        assert client.named(kind, dstaddr="192.0.2.1:7174").values("event")[:3] == steps
    # Whether the poll after an arm is empty, and so has an event, depends on timing.
    polls = [poll for poll in events.named("cq_poll").rows("requested rc") if poll != (1, 0)]
    assert polls == [(1, 1)] * len(events.named("completion")) and len(polls) >= 30
    registered = events.named("mr_alloc", rc=0).rows("proc mr_id")
    assert len(registered) == 7
    assert sorted(events.named("mr_dereg", rc=0).rows("proc id")) == sorted(registered)


def test_each_wake_up_is_seen(recorded):
    assert not recorded("rc_pingpong").events.named("cq_schedule")
    events = recorded("rc_pingpong-events").events
    woken = len(events.named("cq_schedule"))
    assert woken >= COUNT
    assert woken == len(events.named("cq_process")) == sum(events.named("cq_ack").values("nevents"))


@pytest.mark.parametrize(
    "name, connections",
    [workload("rdma_server", 1), workload("ucmatose", 2), workload("cmtime", 5)],
)
def test_connections(recorded, name, connections):
    events = recorded(name).events
    for kind in "cm_resolve_addr", "cm_send_req", "cm_req_handler", "cm_send_rep", "cm_send_rtu":
        assert len(events.named(kind)) == connections, kind
    assert len(events.named("cm_id_create")) == 2 * connections + 1


@pytest.mark.full
def test_program_with_its_own_qp_answers_the_reply_itself(recorded):
    client = recorded("rping-own-qp").events.of_process("rping -c")
    assert client.one("cm_send_req").qp_num == client.one("qp_create").qp_num
    assert (
        client.one("cm_event_handler", event="CONNECT_RESPONSE").time
        < client.one("cm_send_rtu").time
    )
