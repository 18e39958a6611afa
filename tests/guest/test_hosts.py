# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Traces of several hosts whose clocks disagree, and of a real launcher's ranks."""

import pytest

from harness.faults import FAULTS, read_facts
from harness.findings import report, serious, words
from harness.guest import two_guests
from harness.hosts import early_receives, move_to_host
from harness.scripts import RPING, WAIT_FOR_LISTENER
from harness.trace import rdmatrace
from harness.views import export, show, stat
from harness.workloads import ADDRESS, COUNT, MPI_PROGRAM, MPIRUN, pair, wait_for_port

SECOND = 10**9
PINGPONG = f"ibv_rc_pingpong -d rxe0 -g 1 -n {COUNT} -s 200"
PROGRAMS = {
    "cm": (f"{RPING} -s -a {ADDRESS} -C 6", f"{RPING} -c -a {ADDRESS} -C 6", WAIT_FOR_LISTENER),
    "no-cm": (PINGPONG, f"{PINGPONG} {ADDRESS}", wait_for_port(18515)),
}


@pytest.mark.parametrize(
    "program, options",
    [
        # With a cap there is no LTTng daemon to wait for.
        ("cm", "--max-size 16M"),
        ("no-cm", "--max-size 16M"),
        pytest.param("cm", "--events cm", marks=pytest.mark.full),
        pytest.param("no-cm", "--lttng-only", marks=pytest.mark.full),
    ],
)
def test_a_known_offset_is_found(guest, tmp_path, program, options):
    server, client, wait = PROGRAMS[program]
    record = f"rdmatrace record {options} -o"
    guest.run(pair(f"{record} a -- {server}", f"{record} b -- {client}", wait), cwd=tmp_path)
    ends = tmp_path / "a", tmp_path / "b"
    move_to_host(ends[1], 1, 5 * SECOND)

    first, second = stat(*ends)["clocks"]
    assert first["correction_ns"] == 0
    # Each recording measures the one wall clock anew, to within a little.
    assert abs(second["correction_ns"] + 5 * SECOND) <= second["uncertainty_ns"] + 10**5
    assert second["uncertainty_ns"] <= second["final_uncertainty_ns"] < SECOND
    assert "They may be off by" in rdmatrace("show", *ends).stderr
    assert "were not aligned" in rdmatrace("show", "--no-align", *ends).stderr
    if "--events" not in options:
        received, early = early_receives(*ends)
        assert received >= 24 and early == 0
        assert early_receives("--no-align", *ends) == (received, received // 2)


@pytest.mark.full
def test_flight_snapshots_are_aligned_by_a_set_up_outside_their_window(guest, tmp_path):
    command = "sh -c 'ibv_rc_pingpong -d rxe0 -g 1 -n 300 -s 200 $1; false' sh"
    record = "rdmatrace record --flight=16K -o"
    guest.run(
        f"{record} a -- {command} & {wait_for_port(18515)}; {record} b -- {command} {ADDRESS}; wait",
        cwd=tmp_path,
    )
    move_to_host(tmp_path / "b", 1, -5 * SECOND)
    counted = stat(tmp_path)
    assert 0 < counted["totals"]["sends"] < 600
    clock = counted["clocks"][1]
    assert abs(clock["correction_ns"] - 5 * SECOND) <= clock["uncertainty_ns"] < SECOND


@pytest.mark.full
def test_two_guests_stream_a_fault_to_one_relay(share, tmp_path):
    fault = f"{FAULTS} remote-access.past-end --warm-up 20 --address {ADDRESS} --role"

    def record(name):
        return f"rdmatrace record --relay net://{ADDRESS}/{name} --"

    with two_guests(share, clock_offset=5) as (first, second):
        first.run(f"lttng-relayd -b -o /tmp/relayed; {wait_for_port(5343)}")
        server = first.start(f"{record('fault')} {fault} server >server.json", tmp_path)
        second.run(f"{record('fault')} {fault} client >client.json", tmp_path)
        server()
        server = first.start(f"{record('ping')} {RPING} -s -a {ADDRESS} -C 6", tmp_path)
        second.run(f"{record('ping')} sh -c 'until {RPING} -c -a {ADDRESS} -C 6; do sleep 1; done'", tmp_path)
        server()
        first.run("cp -r /tmp/relayed .", tmp_path)

    traces, facts = sorted(tmp_path.glob("relayed/*/fault")), read_facts(tmp_path)
    document = report(*traces)
    (finding,) = serious(document)
    assert (finding["kind"], finding["host"]) == ("remote-access", "guest2")
    assert f"ends {facts['bytes_past_end']:,} bytes past" in words(finding)
    assert f"pid {facts['server_pid']} (faults on guest1)" in words(finding)
    assert f"registered at {facts['target_site']}" in words(finding)
    assert document["first_to_fail"] == f"pid {facts['client_pid']} (faults on guest2)"
    assert document["coverage"]["lost_events"] == 0
    clock = document["clocks"][1]
    assert (clock["host"], clock["aligned_with"]) == ("guest2", "guest1")
    # A guest's clock is set to the second, as it boots.
    assert abs(clock["correction_ns"] + 5 * SECOND) < 2 * SECOND

    traces = sorted(tmp_path.glob("relayed/*/ping"))
    assert early_receives(*traces) == (24, 0)
    assert early_receives("--no-align", *traces) == (24, 12)
    steps = [
        (line.command.split("/")[0], "REQUEST" if "CONNECT_REQUEST" in line.text else line.kind)
        for line in show("-e", "cm_send_req,cm_send_rep,cm_event_handler", *traces)
        if line.kind != "cm_event_handler" or "CONNECT_REQUEST" in line.text or "ESTABL" in line.text
    ]
    assert steps[-5:-2] == [("guest2", "cm_send_req"), ("guest1", "REQUEST"), ("guest1", "cm_send_rep")]
    assert {kind for _, kind in steps[-2:]} == {"cm_event_handler"}
    timeline = export(tmp_path / "timeline", *traces)
    assert {name.split("/")[0] for name in timeline.processes.values()} >= {"guest1", "guest2"}


@pytest.mark.full
def test_open_mpi_gives_one_report(guest, tmp_path):
    guest.run(f"{MPIRUN} rdmatrace record -o {tmp_path} -- {MPI_PROGRAM}", timeout=120)
    processes = [p for p in stat(tmp_path)["processes"] if p["totals"]["sends"]]
    assert sorted(p["rank"] for p in processes) == [0, 1]
    assert all(p["totals"]["sends"] >= COUNT for p in processes)
    document = report(tmp_path)
    assert not [f for f in document["findings"] if f["severity"] == "error"]
    assert document["coverage"]["lost_events"] == 0
    assert not any("other end" in sentence for sentence in document["coverage"]["blind_spots"])
    # Either rank alone lacks the other's end of their connection.
    assert any("other end" in s for s in report(tmp_path / "rank-0")["coverage"]["blind_spots"])
