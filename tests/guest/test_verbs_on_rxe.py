# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The verbs that Soft-RoCE has, through the real libibverbs, and the real libibumad."""

import errno

import pytest

from harness.secrets import assert_no_secret
from harness.trace import PROGRAMS
from harness.verbs import ANY_DEVICE, EVERY_VERB, assert_each_object_lives_once
from harness.workloads import record_in


@pytest.fixture(scope="module")
def every_verb(guest, tmp_path_factory):
    script = " && ".join(f"{EVERY_VERB} {scenario}" for scenario in ANY_DEVICE)
    return record_in(guest, tmp_path_factory.mktemp("verbs") / "trace", script)


@pytest.mark.parametrize("scenario", ANY_DEVICE)
def test_each_call_is_recorded_once(every_verb, scenario):
    events = every_verb.events.of_process(f" {scenario}")
    ANY_DEVICE[scenario](events)
    assert_each_object_lives_once(events)


def test_no_payload_is_recorded(every_verb, recorded):
    for recording in every_verb, recorded("mads"):
        assert_no_secret(recording.path, recording.events)


def test_device_is_described(every_verb):
    events = every_verb.events.of_process(" classic")
    assert events.named("device_open").rows("name transport num_ports") == [("rxe0", "IB", 1)]
    assert events.named("port").rows("state link_layer active_mtu") == [
        ("ACTIVE", "ETHERNET", "MTU_1024")
    ]
    assert events.named("gid").rows("gid_index gid netdev")[1:] == [
        (1, "::ffff:192.0.2.1", "eth0"),
        (2, "2001:db8::1", "eth0"),
    ]


def test_port_is_described_again_when_it_changes(guest, tmp_path):
    script = """exec 3< <(exec ibv_asyncwatch -d rxe0)
        read -r <&3
        ip address add 192.0.2.77/24 dev eth0
        read -r <&3
        kill $!
        ip address delete 192.0.2.77/24 dev eth0"""
    events = record_in(guest, tmp_path / "trace", script, timeout=30).events
    change = events.named("async_event", event="GID_CHANGE", port_num=1)[0]
    assert events.named("gid", gid="::ffff:192.0.2.77")[0].time > change.time


def test_agents_and_their_mads(recorded):
    events = recorded("mads").events
    agents = events.named("ib_mad_create_agent", dev_index=0, port_num=1)
    assert agents.rows("call mgmt_class rc") == [
        ("umad_register2", 9, 0),
        ("umad_register2", 9, -errno.EINVAL),
        ("umad_register", 9, 0),
        ("umad_register_oui", 0x30, 0),
    ]
    server, _, client, vendor = agents.values("agent_id")
    assert events.named("ib_mad_send_done_agent").values("agent_id") == [client, server] * 3 + [
        client
    ]
    assert events.named("ib_mad_recv_done_agent").values("agent_id") == [server, client] * 3
    timed_out = events.one("ib_umad_read_send", agent_id=client, status=errno.ETIMEDOUT)
    assert events.named("ib_mad_unregister_agent").rows("agent_id call hi_tid") == [
        (server, "umad_unregister", 0),
        (client, "umad_close_port", timed_out.tid >> 32),
        (vendor, "umad_close_port", 0),
    ]


def test_old_caller_and_setuid_program(guest, tmp_path):
    script = f"""set -e
        install -m 4755 -o nobody {PROGRAMS / "old-caller"} /tmp/setuid
        rdmatrace record -o plain -- {PROGRAMS / "old-caller"}
        rdmatrace record -o setuid -- /tmp/setuid
        rm /tmp/setuid"""
    result = guest.run(script, cwd=tmp_path)
    assert result.stdout == "rxe0\n" * 2
    assert result.stderr.count("setuid, setgid") == 1
