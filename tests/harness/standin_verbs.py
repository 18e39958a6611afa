# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What every-verb's scenarios must leave in a trace of the stand-in device."""

import errno

from harness.secrets import assert_no_secret
from harness.trace import babeltrace, totals
from harness.verbs import ANY_DEVICE, assert_each_object_lives_once

IOVA = 0x7000


def check_registrations(events):
    whole, *mrs = events.named("mr_alloc", rc=0)
    buffer, dm = whole.addr, events.one("dm_alloc", call="ibv_alloc_dm", length=512)
    assert [(mr.call, mr.length, mr.memory, mr.addr, mr.iova) for mr in mrs] == [
        ("ibv_reg_mr", 101, "HOST", buffer, buffer),
        ("ibv_reg_mr_iova", 102, "HOST", buffer, IOVA),
        ("ibv_reg_mr_iova2", 103, "HOST", buffer, IOVA),
        ("ibv_reg_dmabuf_mr", 104, "DMABUF", 64, IOVA),
        ("ibv_reg_dm_mr", 105, "DEVICE", 64, 0),
        ("ibv_reg_mr_ex", 106, "HOST", buffer, buffer),
        ("ibv_reg_mr_ex", 107, "DMABUF", 64, IOVA),
        ("ibv_reg_buf_mr", 108, "HOST", buffer, buffer),
        ("mlx5dv_reg_dmabuf_mr", 109, "DMABUF", 64, IOVA),
        ("ibv_alloc_null_mr", 2**64 - 1, "NONE", 0, 0),
        ("ibv_reg_mr", 111, "HOST", buffer, buffer),
        ("ibv_import_mr", 4096, "IMPORTED", 0, 0),
    ]
    assert (mrs[2].access, mrs[4].mr_type, mrs[4].dm_id) == (1 | 1 << 20, "DM", dm.dm_id)
    assert (mrs[-1].handle, mrs[-1].rkey) == (whole.handle, whole.rkey)
    parent = events.one("pd_alloc", call="ibv_alloc_parent_domain", parent_pd_id=whole.pd_id)
    assert events.named("mr_rereg").rows("mr_id pd_id addr length rc") == [
        (mrs[-2].mr_id, parent.pd_id, buffer + 64, 112, 0)
    ]
    refused = events.one("mr_alloc", rc=-errno.EINVAL, mr_id=0, length=110)
    memlock, mapping = events[events.index(refused) - 2 : events.index(refused)]
    assert memlock.kind == "memlock" and mapping.start <= buffer < mapping.end
    imported = events.one("device_open", call="ibv_import_device", name="standin0")
    assert events.one("pd_alloc", call="ibv_import_pd").dev_id == imported.dev_id
    assert events.one("dm_alloc", call="ibv_import_dm").handle == dm.handle


def check_shared_queues(events):
    srq, qp = events.one("srq_create", asked_wr=5, max_wr=8), events.one("qp_create")
    assert qp.srq_id == events.one("srq_modify", srq_limit=2).srq_id == srq.srq_id
    assert events.named("post_srq_recv", srq_id=srq.srq_id).values("wr_id") == [101, 102]
    expected = [("SRQ_LIMIT_REACHED", srq.srq_id), ("QP_LAST_WQE_REACHED", qp.qp_id)]
    for kind in "async_event", "async_ack":
        assert events.named(kind).rows("event object_id") == expected
    # A hundred fetches that find nothing are told once.
    assert events.named("call_return").rows("call rc") == [("ibv_get_async_event", -errno.EAGAIN)]


def check_xrc(events):
    xrcd = events.one("xrcd_open").xrcd_id
    srq = events.one("srq_create", srq_type="XRC", xrcd_id=xrcd)
    assert events.named("qp_create").rows("call qp_type xrcd_id") == [
        ("ibv_create_qp_ex", "XRC_INI", 0),
        ("ibv_create_qp_ex", "XRC_TGT", xrcd),
        ("ibv_open_qp", "XRC_TGT", xrcd),
    ]
    assert srq.srq_num and events.named("wr_xrc_srq").values("remote_srqn") == [srq.srq_num] * 2
    assert sorted(events.named("completion").values("wr_id")) == [1, 2, 101, 102]


def check_work_queues(events):
    wq = events.one("wq_create", asked_wr=3, max_wr=4)
    assert events.named("post_wq_recv", wq_id=wq.wq_id).values("wr_id") == [1, 2, 3, 4, 5]
    assert events.named("post_refused").rows("queue_id wr_id accepted refused rc") == [
        (wq.wq_id, 5, 4, 1, -errno.ENOMEM)
    ]
    assert events.one("wq_modify").wq_state == "ERR"
    assert events.named("completion").rows("status qp_num") == [("WR_FLUSH_ERR", wq.wq_num)] * 4


def check_vendors(events):
    mlx5, efa = (
        events.one("qp_create", call=c) for c in ("mlx5dv_create_qp", "efadv_create_qp_ex")
    )
    assert (mlx5.dev_index, efa.dev_index) == (0, 1)
    assert mlx5.send_cq_id == events.one("cq_alloc", call="mlx5dv_create_cq").cq_id
    assert efa.send_cq_id == events.one("cq_alloc", call="efadv_create_cq").cq_id
    posts = list(enumerate([mlx5, efa, mlx5, mlx5, mlx5, efa, mlx5], 1))
    assert events.one("post_send", opcode="ATOMIC_WRITE").sge_length == [8]
    assert events.named("post_send").rows("wr_id qp_id") == [(n, qp.qp_id) for n, qp in posts]
    assert events.named("post_refused").rows("wr_id rc") == [(3, -errno.EINVAL)]
    assert events.named("completion").rows("wr_id cq_id") == [
        (n, qp.send_cq_id) for n, qp in posts if n != 3
    ]
    assert events.one("qp_create", call="efadv_create_driver_qp").qp_type == "DRIVER"
    assert events.one("wq_create").call == "mlx5dv_create_wq"
    assert events.one("device_open", call="mlx5dv_open_device").name == "standin0"


def check_mkeys(events):
    pd, refused = events.one("pd_alloc").pd_id, (0, -errno.EINVAL)
    assert events.named("mr_alloc", memory="INDIRECT").rows("max_num_sg rc") == [refused, (4, 0)]
    assert events.named("mr_integ_alloc", pd_id=pd).rows("max_num_data_sg rc") == [refused, (8, 0)]
    assert events.named("mr_crypto_alloc", pd_id=pd).rows("max_num_sg rc") == [refused, (12, 0)]


SCENARIOS = ANY_DEVICE | {
    "registrations": check_registrations,
    "shared-queues": check_shared_queues,
    "xrc": check_xrc,
    "work-queues": check_work_queues,
    "vendors": check_vendors,
    "mkeys": check_mkeys,
}


def check_trace(scenario, path):
    events = babeltrace(path)
    SCENARIOS[scenario](events)
    assert_each_object_lives_once(events)
    assert not events.named("bypass") and not totals(path)["lost_events"]
    assert_no_secret(path, events)
