# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What makes a flight recorder save on Soft-RoCE, and what does not."""

import pytest

from harness.faults import FAULTS
from harness.findings import report
from harness.trace import PROGRAMS, babeltrace
from harness.workloads import WORKLOADS, record_in, workload


def test_an_error_long_after_its_objects_were_made(guest, tmp_path):
    script = f"{PROGRAMS / 'traffic'} --count 1500 --overrun 41"
    recording = record_in(guest, tmp_path / "trace", script, "--flight=16K")

    (finding,) = report(recording.path)["findings"]
    assert finding["kind"] == "remote-access" and "41 bytes past the MR" in finding["summary"]
    assert "wr_id 1501 " in finding["summary"] and "registered at" in finding["summary"]
    posts = recording.events.named("post_send")
    assert len(posts) < 300 and recording.events.named("mr_alloc")[-1].time < posts[0].time


@pytest.mark.parametrize(
    "scenario, why",
    [
        ("cm-rejected.no-listener", "CM event REJECTED with status 8"),
        ("cq-overrun.event", "async event CQ_ERR"),
        ("local-access.past-end", "polled "),
    ],
)
def test_trouble_saves(guest, tmp_path, scenario, why):
    record_in(guest, tmp_path / "trace", f"{FAULTS} {scenario}", "--flight")
    notes = babeltrace(tmp_path / "trace").named("recording_note", note="SNAPSHOT")
    assert why in notes[0].text


@pytest.mark.parametrize("name", [workload(name) for name in ("rping", "rdma_server", "ucmatose")])
def test_a_working_program_saves_nothing(guest, tmp_path, name):
    recording = record_in(guest, tmp_path / "trace", WORKLOADS[name], "--flight")
    assert "nothing went wrong" in recording.stderr and not recording.path.exists()


def test_a_clean_disconnects_flushes_save_nothing(guest, tmp_path):
    script = f"{FAULTS} healthy.disconnect"
    assert record_in(guest, tmp_path / "all", script).events.named("completion", status="WR_FLUSH_ERR")
    assert "nothing went wrong" in record_in(guest, tmp_path / "trace", script, "--flight").stderr
