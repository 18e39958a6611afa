# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What every-verb's scenarios must leave in a trace, on Soft-RoCE and on the stand-in alike."""

from harness.trace import PROGRAMS

EVERY_VERB = PROGRAMS / "every-verb"
SIGNALED, INLINE = 2, 8

# Each event that makes an object, the field with its id, and the event that ends it.
_LIVES = [
    ("device_open", "dev_id", "device_close"),
    ("pd_alloc", "pd_id", "pd_dealloc"),
    ("xrcd_open", "xrcd_id", "xrcd_close"),
    ("channel_create", "channel_id", "channel_destroy"),
    ("cq_alloc", "cq_id", "cq_free"),
    ("mr_alloc mr_integ_alloc mr_crypto_alloc", "mr_id", "mr_dereg"),
    ("mw_alloc", "mw_id", "mw_dealloc"),
    ("dm_alloc", "dm_id", "dm_free"),
    ("qp_create", "qp_id", "qp_destroy"),
    ("ah_create", "ah_id", "ah_destroy"),
    ("srq_create", "srq_id", "srq_destroy"),
    ("wq_create", "wq_id", "wq_destroy"),
    ("cm_id_create", "cm_id", "cm_id_destroy"),
]


def assert_each_object_lives_once(events, but=()):
    """Each is seen made, by its own call, and seen destroyed."""
    assert "adopted" not in [event.get("call") for event in events]
    for births, field, death in _LIVES:
        born = [(e.proc, e[field]) for e in events.named(*births.split(), rc=0)]
        died = [(e.proc, e.get(field, e.get("id"))) for e in events.named(death, rc=0)]
        assert death in but or sorted(born) == sorted(died), death


def check_requests(events):
    mr = events.one("mr_alloc")
    sends = events.named("post_send")
    binds = events.named("wr_bind_mw")
    remote, local = (mr.addr + 1024, mr.rkey), (0, 0)
    assert sends.rows("wr_id opcode sge_length remote_addr rkey") == [
        (1, "RDMA_WRITE", [8, 8], *remote),
        (2, "RDMA_WRITE_WITH_IMM", [8, 8], *remote),
        (3, "SEND", [8, 8], *local),
        (4, "SEND_WITH_IMM", [8, 8], *local),
        (5, "RDMA_READ", [8, 8], *remote),
        (6, "ATOMIC_CMP_AND_SWP", [8], *remote),
        (7, "ATOMIC_FETCH_AND_ADD", [8], *remote),
        (8, "SEND", [8], *local),
        (9, "SEND", [8, 8], *local),
        (10, "BIND_MW", [], *local),
        (11, "SEND_WITH_INV", [8], 0, binds[0].rkey),
        (12, "BIND_MW", [], *local),
        (13, "LOCAL_INV", [], 0, binds[1].rkey),
        (14, "BIND_MW", [], *local),
    ]
    assert sends[0].sge_addr == [mr.addr, mr.addr + 8] and sends[0].sge_lkey == [mr.lkey] * 2
    assert sends.named("post_send", send_flags=SIGNALED | INLINE).values("wr_id") == [8, 9]
    windows = events.named("mw_alloc")
    assert windows.values("type") == [2, 2, 1]
    assert binds.rows("mw_id mr_id addr length") == [
        (mw.mw_id, mr.mr_id, mr.addr + 64, 128) for mw in windows
    ]
    receives = events.named("post_recv").values("wr_id")
    assert receives == [102, 103, 104, 108, 109, 111]
    done = events.named("completion", status="SUCCESS")
    assert sorted(done.values("wr_id")) == sends.values("wr_id") + receives
    assert done.named("completion", wr_id=102).rows("opcode byte_len") == [
        ("RECV_RDMA_WITH_IMM", 16)
    ]
    qp = events.named("qp_create")[0]
    assert events.named("qp_modify", qp_id=qp.qp_id).rows("old_state qp_state") == [
        ("RESET", "INIT"),
        ("INIT", "RTR"),
        ("RTR", "RTS"),
    ]


def check_datagrams(events):
    first, reply = events.named("ah_create")
    classic, extended = events.named("qp_create", qp_type="UD")
    assert first.dgid == reply.dgid == "::ffff:192.0.2.1"
    assert events.named("wr_ud_addr").rows("qp_id ah_id remote_qpn remote_qkey") == [
        (qp.qp_id, ah.ah_id, qp.qp_num, 0x1234)
        for qp, ah in [(classic, first), (classic, reply), (extended, first)]
    ]
    assert events.named("completion", opcode="RECV").values("byte_len") == [48] * 3
    assert (
        events.named("mcast_attach", "mcast_detach").rows("qp_id gid lid rc")
        == [(classic.qp_id, "ff0e::7", 0xC001, 0)] * 2
    )


def check_completion_events(events):
    plain, cq = events.named("cq_alloc")
    assert (plain.nr_cqe, plain.poll_ctx, cq.nr_cqe, cq.poll_ctx) == (64, "DIRECT", 16, "CHANNEL")
    assert cq.channel_id == events.one("channel_create").channel_id
    too_many = events.one("device_open").max_cqe + 1
    assert events.named("cq_alloc_error").rows("nr_cqe rc") == [(too_many, -22)]
    assert events.one("cq_resize", cq_id=plain.cq_id, nr_cqe=200, rc=0).cqe >= 200
    assert events.named("cq_modify").rows("cq_id comps usec") == [(cq.cq_id, 4, 50)]
    woken = "cq_arm cq_wait cq_schedule cq_ack cq_process cq_poll completion".split()
    polled = "cq_arm cq_reschedule cq_poll completion cq_wait cq_schedule cq_ack".split()
    assert events.named(*woken, *polled).kinds() == woken + polled
    assert events.named("cq_poll").rows("cq_id requested rc") == [(cq.cq_id, 1, 1)] * 2
    process = events.one("cq_process")
    assert process.latency == process.latency_ns // 1000 and process.latency_ns > 0


ANY_DEVICE = {
    "classic": check_requests,
    "extended": check_requests,
    "datagrams": check_datagrams,
    "completion-events": check_completion_events,
}
