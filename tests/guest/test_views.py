# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The views on real programs over Soft-RoCE, and the page in a real browser."""

import json
import re
import subprocess

import pytest

from harness.faults import FAULTS
from harness.scripts import WAIT_FOR_LISTENER
from harness.trace import PRELOAD, PROGRAMS, STANDIN, babeltrace, discarded
from harness.views import export, output, show, stat
from harness.workloads import record_in

ITERATIONS, SIZE, QPS, DEPTH = 300, 5000, 2, 32


@pytest.fixture
def pings(recorded):
    return recorded("rping").path


def ends(document):
    """The client, then the server."""
    client, server = sorted(document["processes"], key=lambda process: -process["pid"])
    return client, server


def test_figures_are_perftests_arguments(guest, tmp_path):
    command = f"ib_write_bw -R -F -n {ITERATIONS} -s {SIZE} -q {QPS} -t {DEPTH} -Q 10"
    script = f"{command} & {WAIT_FOR_LISTENER}; {command} {guest.address} && wait $!"
    client, server = ends(stat(record_in(guest, tmp_path / "trace", script).path))
    # perftest's other QP carries its own handshake.
    writers = [qp for qp in client["qps"] if qp["send"]["opcodes"][0]["opcode"] == "RDMA_WRITE"]
    assert len(writers) == QPS
    for qp in writers:
        send = qp["send"]
        assert (send["requests"], send["bytes"]) == (ITERATIONS, ITERATIONS * SIZE)
        assert (send["sizes"]["min"], send["sizes"]["max"]) == (SIZE, SIZE)
        assert send["latency_ns"]["count"] == ITERATIONS // 10
        assert 10 <= send["peak_depth"] <= DEPTH <= send["capacity"]
        assert qp["peer"]["pid"] == server["pid"]
    assert QPS * ITERATIONS // 10 in [cq["completions"] for cq in client["cqs"]]


def test_show_has_babeltraces_order(pings):
    assert [(line.thread, line.kind) for line in show(pings)] == [
        (event.thread, event.kind) for event in babeltrace(pings)
    ]


def test_connection_steps_and_calls(pings):
    client, server = ends(stat(pings))
    (active,) = client["connections"]
    (passive,) = (row for row in server["connections"] if row["role"] == "passive")
    steps = [step["step"] for step in active["steps"]]
    assert steps[:4] == ["resolve_addr", "addr_resolved", "resolve_route", "route_resolved"]
    assert steps[4:6] == ["connect", "established"]
    assert (active["src"], active["dst"]) == (passive["dst"], passive["src"])

    events = babeltrace(pings)
    own = {"pid": client["pid"], "event": "ESTABLISHED"}
    setup = events.one("cm_event_handler", **own).time - events.one("cm_resolve_addr").time
    assert active["setup_ns"] == setup
    held = {"event": "ESTABLISHED", "held_ns": events.one("cm_event_done", **own).held}
    assert held in active["held"]
    calls = {call["call"]: call["count"] for call in server["calls"]}
    assert calls["rdma_get_cm_event"] == len(events.named("cm_event_handler", pid=server["pid"]))
    assert (calls["rdma_create_id"], calls["rdma_accept"]) == (1, 1)


def test_mad_round_trips(recorded):
    mads = recorded("mads")
    (row,) = stat(mads.path)["processes"][0]["mads"]
    answers = [mad for mad in mads.events.named("ib_umad_read_recv") if mad.method & 0x80]
    assert (row["class"], row["answered"], row["unanswered"]) == (9, len(answers), 1)
    assert 0 < row["round_trip_ns"]["max"] < answers[-1].time - mads.events[0].time


def test_timeline_has_every_kind_of_track(pings, tmp_path):
    timeline = export(tmp_path / "out", pings)
    assert list(timeline.processes.values()) == ["rping", "rping"]
    assert sum(request.name == "RDMA_READ" for request in timeline.on("QP .* sends")) == 3
    assert {"connect", "accept", "established"} <= {s.name for s in timeline.on(r"CM id \d+")}
    assert {"cq_poll", "cq_arm", "cq_schedule"} <= {s.name for s in timeline.on(r"CQ \d+")}
    assert {"rdma_create_qp", "ibv_get_cq_event"} <= {s.name for s in timeline.on("thread")}


def test_a_hand_made_session(guest, tmp_path):
    """With added contexts, another provider's events, two chunks, and buffers that overflow."""
    script = f"""set -e
        export LD_LIBRARY_PATH={STANDIN}
        lttng-sessiond --no-kernel & daemon=$!
        trap 'kill $daemon; wait $daemon' EXIT
        until lttng list >/dev/null 2>&1; do sleep 0.1; done
        lttng create -o /tmp/hand-made
        lttng enable-channel -u --subbuf-size 8k --num-subbuf 2 --read-timer 200000 small
        lttng enable-event -u -c small -a
        lttng add-context -u -c small -t vtid -t procname
        lttng start
        LD_PRELOAD={PRELOAD} {PROGRAMS}/traffic --count 3000
        lttng rotate
        LD_PRELOAD={PRELOAD} {PROGRAMS}/traffic --count 3000
        lttng destroy
        mv /tmp/hand-made trace
    """
    guest.run(script, cwd=tmp_path)
    theirs = subprocess.run(["babeltrace2", tmp_path / "trace"], capture_output=True, text=True)
    assert "lttng_ust_statedump:" in theirs.stdout and "procname" in theirs.stdout
    kinds = [line.kind for line in show("-e", "post_send,cq_poll,completion", tmp_path / "trace")]
    read = [kind for kind in kinds if kind != "lost"]
    assert read == re.findall(r":(post_send|cq_poll|completion):", theirs.stdout)
    # babeltrace2 gives no number for a loss in a stream's first packet.
    assert stat(tmp_path / "trace")["totals"]["lost_events"] >= discarded(theirs.stderr) > 0


@pytest.fixture
def browse():
    """Opens a file in headless Chromium. Returns the browser, its messages and its requests."""
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    for flag in ("--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1280,900"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})

    def visit(path):
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get(path.as_uri())
        log = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
        urls = [
            entry["params"]["request"]["url"]
            for entry in log
            if entry["method"] == "Network.requestWillBeSent"
        ]
        others = [url for url in urls if url != path.as_uri() and not url.startswith("data:")]
        return browser, browser.get_log("browser"), others

    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as browser:
        yield visit


@pytest.mark.full
def test_page_in_a_browser(guest, pings, tmp_path, browse):
    control = tmp_path / "control.html"
    control.write_text("<img src=absent.png>")
    assert all(browse(control))

    name = "<img src=x onerror=alert(1)>"
    script = f"exec -a '{name}' {FAULTS} remote-access.past-end --excess 3217"
    faulty = record_in(guest, tmp_path / "trace", script).path
    for trace, status, words, figures in (
        (pings, 0, ["Nothing wrong was found", "to established"], 8),
        (faulty, 1, ["error: remote-access", "3,217 bytes past", name], 7),
    ):
        output("report", "--html", tmp_path / f"{status}.html", trace, status=status)
        browser, messages, requests = browse(tmp_path / f"{status}.html")
        assert (messages, requests) == ([], [])
        text = browser.find_element("tag name", "body").text
        assert all(word in text for word in words), text
        assert browser.find_element("tag name", "h2").text == "Findings"
        drawn = browser.find_elements("css selector", "figure svg")
        assert len(browser.find_elements("tag name", "figure")) == figures
        assert drawn and all(svg.size["width"] > 100 and svg.size["height"] > 10 for svg in drawn)
