# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""All of librdmacm, on Soft-RoCE."""

import errno

import pytest

from harness.libraries import copy_as_symbolic, installed
from harness.scripts import second_device
from harness.secrets import assert_no_secret
from harness.trace import PROGRAMS
from harness.verbs import assert_each_object_lives_once
from harness.workloads import record_in

CONNECTIONS = PROGRAMS / "connections"
SCENARIOS = "accepted rejected datagram endpoints sockets untyped removal".split()

RESOLVES = "resolve_addr id_attach ADDR_RESOLVED resolve_route ROUTE_RESOLVED "
LISTENS = "id_attach bind listen req_handler"
REQUESTED = "id_attach CONNECT_REQUEST "


@pytest.fixture(scope="module")
def recording(guest, tmp_path_factory):
    folder = tmp_path_factory.mktemp("connections")
    copy_as_symbolic(installed("libdir") / "librdmacm.so.1", folder)
    lines = [f"{CONNECTIONS} {scenario}" for scenario in SCENARIOS]
    lines.insert(-1, f"(LD_LIBRARY_PATH={folder} exec -a symbolic {CONNECTIONS} endpoints)")
    lines.insert(-1, second_device("rxe1"))
    return record_in(guest, folder / "trace", "\n".join(["set -e", *lines]), timeout=40)


def lives(events):
    """What happened to each id between its creation and its end, in the order of creation."""
    steps = {}
    for event in events:
        if event.get("cm_id") and event.kind not in ("cm_event_done", "cm_id_destroy"):
            step = event.event if event.kind == "cm_event_handler" else event.kind[3:]
            steps.setdefault(event.cm_id, []).append(step)
    assert all(life[0] == "id_create" for life in steps.values())
    return [" ".join(life[1:]) for life in steps.values()]


def scenario(recording, name):
    events = recording.events.of_process(name if " " in name else f"connections {name}")
    # librdmacm keeps its devices open.
    assert_each_object_lives_once(events, but=["device_close"])
    fetched, acked = (events.named(kind) for kind in ("cm_event_handler", "cm_event_done"))
    assert sorted(fetched.rows("cm_id event")) == sorted(acked.rows("cm_id event"))
    return events


def test_ipv6_type_of_service_and_migration(recording):
    events = scenario(recording, "accepted")
    assert lives(events) == [
        LISTENS,
        f"set_option {RESOLVES}qp_create send_req send_rtu ESTABLISHED disconnect DISCONNECTED "
        "qp_destroy",
        REQUESTED + "migrate qp_create send_rep ESTABLISHED DISCONNECTED disconnect qp_destroy",
    ]
    request, reply = events.one("cm_send_req"), events.one("cm_send_rep")
    assert (
        (request.dstaddr, request.tos) == (reply.srcaddr, reply.tos) == ("[2001:db8::1]:7500", 32)
    )
    assert (request.private_data_len, request.retry_count) == (16, 6)
    assert events.one("cm_event_handler", event="CONNECT_REQUEST").peer_qp_num == request.qp_num
    assert events.named("cm_qp_create").values("qp_id") == events.named("qp_create").values("qp_id")
    assert events.one("cm_migrate").channel_id == events.named("cm_channel_create")[-1].channel_id
    assert events.one("cm_add_one").name == "rxe0"


def test_rejection(recording):
    events = scenario(recording, "rejected")
    assert lives(events)[1:] == [
        RESOLVES + "qp_create send_req REJECTED qp_destroy",
        REQUESTED + "send_rej",
    ]
    assert events.one("cm_event_handler", event="REJECTED").status == 28


def test_datagrams_and_multicast(recording):
    events = scenario(recording, "datagram")
    assert lives(events)[1:] == [
        RESOLVES + "qp_create send_sidr_req ESTABLISHED qp_destroy",
        REQUESTED + "qp_create send_sidr_rep qp_destroy",
        "resolve_addr id_attach ADDR_RESOLVED qp_create join MULTICAST_JOIN leave qp_destroy",
    ]
    assert events.one("cm_req_handler").event == "SIDR_REQ_RECEIVED"
    server_qp = events.named("qp_create", qp_type="UD")[1]
    assert events.one("cm_event_handler", event="ESTABLISHED").peer_qp_num == server_qp.qp_num
    assert events.named("cm_join", "cm_leave").values("group") == ["239.1.2.3:7500"] * 2
    assert events.one("mcast_attach").gid == events.one("mcast_detach").gid == "::ffff:239.1.2.3"


@pytest.mark.parametrize(
    "name, resolves",
    [("endpoints", RESOLVES), ("symbolic endpoints", "resolve_addr id_attach ROUTE_RESOLVED ")],
    ids=["debian", "symbolic"],
)
def test_synchronous_endpoints(recording, name, resolves):
    events = scenario(recording, name)
    assert [life for life in lives(events) if life] == [
        LISTENS,
        resolves + "qp_create send_req send_rtu ESTABLISHED disconnect DISCONNECTED qp_destroy",
        REQUESTED + "qp_create send_rep ESTABLISHED DISCONNECTED qp_destroy",
    ]
    assert set(events.named("cm_id_create").values("channel_id")) == {0}
    assert events.one("cm_bind", rc=-errno.EADDRINUSE).srcaddr == "192.0.2.1:7500"
    assert events.one("cm_resolve_addr").dstaddr == "192.0.2.1:7500"
    assert events.named("cm_qp_create").rows("send_wr recv_wr") == [(3, 7)] * 2
    # What librdmacm does for the program is laid to the program's line.
    program = events.one("module", path=str(CONNECTIONS))
    for event in events.named("qp_create", "qp_modify", "cq_alloc", "cm_event_handler"):
        assert program.start <= event.caller < program.end


def test_rsockets_traffic(recording):
    events = scenario(recording, "sockets")
    assert len(events.named("cm_event_handler", event="ESTABLISHED")) == 2
    assert events.named("post_send", sge_length=[13]).values("opcode") == ["RDMA_WRITE_WITH_IMM"]
    assert events.named("completion", opcode="RECV_RDMA_WITH_IMM", byte_len=13)


def test_device_removal(recording):
    events = scenario(recording, "removal")
    assert lives(events) == ["id_attach bind listen DEVICE_REMOVAL"]
    assert events.named("cm_add_one", "cm_remove_one").values("name") == ["rxe1"] * 2


def test_no_private_data_is_recorded(recording):
    assert_no_secret(recording.path, recording.events)


def test_a_refusal_by_librdmacm_itself_is_recorded(recording):
    events = recording.events.of_process("connections untyped")
    assert events.one("call_return", call="rdma_create_srq_ex").rc == -errno.EINVAL
