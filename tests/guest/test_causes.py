# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where the status or the errno says nothing, or there is none, report names the cause."""

import shlex

import pytest

from harness.faults import FAULTS, read_facts
from harness.findings import report, serious, words
from harness.guest import Guest
from harness.scripts import rping

REQUEST = "wr_id {wr_id} from {site}"
SERVER = "QP {server_qp_num} of pid {server_pid}"

# The one finding's severity, and what it must say, as templates over the program's facts.
SAYS = {
    "silent-drop.qkey": ["error", REQUEST, "is 0x{sent_qkey:x}", SERVER, "Q_Key 0x{qkey:x}"],
    "silent-drop.too-long": ["error", REQUEST, "has {length:,} bytes", "here {mtu:,} bytes"],
    "silent-drop.wrong-qp": ["warning", REQUEST, "likely", "to QP {dest_qp_num}", SERVER],
    "silent-drop.unready": ["error", REQUEST, SERVER, "state INIT"],
    "silent-drop.no-receive": ["error", REQUEST, SERVER, "had no receive posted"],
    "silent-drop.burst": ["warning", REQUEST, SERVER, "no receive left", "given 2 receives"],
    "silent-drop.uc-key": ["error", REQUEST, "whose rkey is 0x{rkey:x}", "bytes reversed"],
    "silent-drop.uc-flags": ["error", REQUEST, SERVER, "IBV_ACCESS_REMOTE_WRITE"],
    "silent-drop.uc-no-receive": ["error", REQUEST, SERVER, "had no receive posted"],
    "length-mismatch.grh": ["error", REQUEST, "holds {length} bytes", "needs {needed} bytes"],
    "invalid-request.uc-read": ["error", REQUEST, "a UC QP can only send and write"],
    "invalid-request.inline-read": ["error", REQUEST, "Clear IBV_SEND_INLINE"],
    "post-refused.short-atomic": ["error", REQUEST, "has 4 bytes, and an atomic takes exactly 8"],
    "remote-access.no-resources": ["error", REQUEST, SERVER, "max_dest_rd_atomic 0"],
    "remote-access.truncated": ["error", REQUEST, "0x{addr:x}, which is nowhere", "low 32 bits"],
    "peer-unreachable.byte-order": ["error", REQUEST, SERVER, "host byte order"],
    "local-access.stack": ["error", REQUEST, "0x{addr:x}, which is nowhere", "not registered"],
    "ah-create-refused.no-grh": ["error", "ibv_create_ah at {site}", "is_global is 0"],
    "call-failed.no-xrc": ["warning", "ibv_open_xrcd at {site}", "lacks XRC"],
    "cm-call-refused.context": ["error", "rdma_create_qp at {site}", "on id->verbs"],
    "cm-call-refused.second-qp": ["error", "rdma_create_qp at {site}", "already has QP"],
    "cm-call-refused.no-device": ["error", "rdma_create_qp at {site}", "no device yet"],
    "cm-call-refused.no-route": ["error", "rdma_connect at {site}", "route had not been called"],
    "cm-call-refused.depth": ["error", "initiator_depth is {value} where {device} allows {limit}"],
    "cm-call-refused.request": ["error", "rdma_connect at {site}", "is 57", "at most 56 bytes"],
    "cm-call-refused.reply": ["error", "rdma_accept at {site}", "is 197", "at most 196 bytes"],
    "cm-call-refused.listener": ["error", "rdma_accept at {site}", "the listening id"],
}

QUICK = [
    "silent-drop.qkey",
    "silent-drop.uc-key",
    "remote-access.no-resources",
    "cm-call-refused.context",
    "healthy.lossy",
    "healthy.cm-limits",
]
SLOW = [name for name in SAYS if name not in QUICK] + [
    "silent-drop.qkey --extended",
    "silent-drop.uc-key --extended",
    "remote-access.no-resources --opcode atomic",
    "healthy.full-datagram",
    "healthy.full-datagram --extended",
    "healthy.uc-write",
    "healthy.one-resource",
]


def recording(name, arguments, status):
    """The command exits with `status` once the scenario has met its symptom."""
    command = shlex.quote(f"{FAULTS} {arguments} >{name}.json && exit {status}; exit 99")
    return f"{{ rdmatrace record -o {name} -- sh -c {command} 2>{name}.err; [ $? = {status} ]; }}"


def play(guest, folder, arguments, status=1):
    result = guest.run(recording("both", arguments, status), cwd=folder, check=False)
    assert result.returncode == 0, (folder / "both.err").read_text()
    return read_facts(folder)


def check(document, facts, kind=None):
    name = facts["scenario"]
    findings = serious(document)
    assert document["coverage"]["lost_events"] == 0
    if name.startswith("healthy"):
        assert findings == []
        return
    severity, *templates = SAYS[name]
    kind = kind or name.split(".")[0]
    assert [(f["severity"], f["kind"]) for f in findings] == [(severity, kind)], findings
    for template in templates:
        assert template.format(**facts) in words(findings[0])


@pytest.mark.parametrize(
    "arguments", QUICK + [pytest.param(case, marks=pytest.mark.full) for case in SLOW]
)
def test_cause(guest, tmp_path, arguments):
    """The command fails after the healthy scenarios too, which must not count against them."""
    facts = play(guest, tmp_path, arguments)
    check(report(tmp_path / "both"), facts)


@pytest.mark.full
@pytest.mark.parametrize(
    "name, severities", [("silent-drop.qkey", ["warning"]), ("silent-drop.no-receive", ["note"])]
)
def test_a_drop_is_no_error_if_the_command_succeeded(guest, tmp_path, name, severities):
    play(guest, tmp_path, name, status=0)
    assert [f["severity"] for f in report(tmp_path / "both")["findings"]] == severities


@pytest.mark.full
@pytest.mark.parametrize("name", ["silent-drop.qkey", "silent-drop.wrong-qp", "silent-drop.uc-key"])
def test_a_drop_takes_both_traces(guest, tmp_path, name):
    server, client = (recording(end, f"{name} --role {end}", 1) for end in ("server", "client"))
    guest.run(f"{server} & {client} && wait $!", cwd=tmp_path)
    check(report(tmp_path / "server", tmp_path / "client"), read_facts(tmp_path))
    assert "silent-drop" not in [f["kind"] for f in report(tmp_path / "client")["findings"]]


@pytest.mark.full
def test_a_newer_kernel_drops_what_has_no_room_for_its_grh(share, tmp_path):
    with Guest(share, kernel="6.12") as guest:
        facts = play(guest, tmp_path, "length-mismatch.grh")
    kind = "length-mismatch" if "receive_status" in facts else "silent-drop"
    check(report(tmp_path / "both"), facts, kind)


@pytest.mark.full
def test_no_listener_on_iwarp(share, tmp_path):
    with Guest(share, siw=True) as guest:
        client = f"rdma_client -s {guest.siw_address} -p 7175"
        guest.run(f"rdmatrace record -o alone -- {client}", cwd=tmp_path, check=False)
        both = shlex.quote(rping(guest.siw_address))
        guest.run(f"rdmatrace record -o both -- bash -c {both}", cwd=tmp_path)
    (finding,) = serious(report(tmp_path / "alone"))
    assert (finding["severity"], finding["kind"]) == ("error", "cm-rejected")
    for part in f"{guest.siw_address}:7175", "ECONNREFUSED", "Start the server first":
        assert part in words(finding)
    assert serious(report(tmp_path / "both")) == []
