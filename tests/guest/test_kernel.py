# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`record --kernel`, held against ftrace's own text, and the two sides joined in the views."""

import random
import re
import shlex
import shutil
from collections import Counter

import pytest

from harness.faults import FAULTS
from harness.findings import report
from harness.ftrace import TRACING, ftrace_events
from harness.guest import Guest
from harness.paths import BIN
from harness.scripts import rping
from harness.trace import babeltrace, rdmatrace
from harness.views import export, output, show, stat

SYSTEMS = "rdma_core rdma_cma ib_cma ib_mad ib_umad ib_uverbs rdma_ucm"
FTRACE_ON = f"""echo >{TRACING}/trace
    for s in {SYSTEMS}; do [ ! -d {TRACING}/events/$s ] || echo "$s:*"; done >{TRACING}/set_event"""
FTRACE_OFF = f"echo >{TRACING}/set_event; cat {TRACING}/trace >ftrace"
STOP = "kill -TERM $recorder; wait $recorder"

NVME_UP = """modprobe -a nvmet-rdma nvme-rdma loop
    truncate -s 16M /tmp/disk; disk=$(losetup -f --show /tmp/disk)
    nvmet=/sys/kernel/config/nvmet; subsystem=$nvmet/subsystems/test; port=$nvmet/ports/1
    mkdir $subsystem $subsystem/namespaces/1 $port
    echo 1 >$subsystem/attr_allow_any_host
    printf $disk >$subsystem/namespaces/1/device_path; echo 1 >$subsystem/namespaces/1/enable
    echo rdma >$port/addr_trtype; echo ipv4 >$port/addr_adrfam
    echo 192.0.2.1 >$port/addr_traddr; echo 4420 >$port/addr_trsvcid
    ln -s $subsystem $port/subsystems/"""
NVME_READ = """echo transport=rdma,traddr=192.0.2.1,trsvcid=4420,nqn=test,queue_size=16 \
        >/dev/nvme-fabrics
    until [ -b /dev/nvme0n1 ]; do sleep 0.05; done
    dd if=/dev/nvme0n1 of=/dev/null bs=4k count=500 iflag=direct status=none"""


def start_alone(name="trace"):
    return f"""rdmatrace record --kernel -o {name} 2>{name}.log & recorder=$!
        until grep -qs 'interrupt to stop' {name}.log; do kill -0 $recorder; sleep 0.05; done"""


def record(guest, folder, script):
    """Records a script, while ftrace's own buffer takes the same events."""
    result = guest.run(
        f"""set -e; {FTRACE_ON}
        rdmatrace record --kernel -o trace -- bash -c {shlex.quote(script)} >/dev/null
        {FTRACE_OFF}; ls {TRACING}/instances""",
        cwd=folder,
    )
    assert not result.stdout
    (folder / "log").write_text(result.stderr)
    return folder / "trace"


def steady(text):
    """The kernel takes these times anew for each buffer that it writes an event to."""
    return re.sub(r"(took |latency_ns=|wait_ns=)\d+", r"\1N", text)


def ftrace(trace):
    """Each event as (thread, name, text). It prints a hash of each pointer, and we keep none."""
    log = (trace.parent / "ftrace").read_text()
    assert len(set(re.search(r"entries-written: (\d+)/(\d+)", log).groups())) == 1
    log = re.sub(r"agent ([0-9a-f]{16}|\(_*ptrval_*\))", "agent (hidden)", log)
    return Counter(ftrace_events(steady(log)))


def names(line):
    return re.findall(r"<(\w+:\d+\.\d+)>", line.text)


def kernel_side(trace):
    return Counter(
        (str(line.thread), line.kind.removeprefix("kernel:"), steady(line.text.split(" <")[0]))
        for line in show("-e", "kernel:*", trace)
        if line.kind != "lost"
    )


def field(line, name):
    return re.search(rf"\b{re.escape(name)}=(\S+)", line.text)[1]


def of_kind(lines, kind, name=None):
    return [line for line in lines if line.kind == kind and name in (None, *names(line))]


def handled(line):
    """librdmacm answers a CONNECT_RESPONSE itself, and gives the program ESTABLISHED."""
    event = re.search(r"([A-Z_]+) \(\d+/|event=(\w+)", line.text)
    return (event[1] or event[2]).replace("CONNECT_RESPONSE", "ESTABLISHED")


@pytest.fixture(scope="module")
def ping(guest, tmp_path_factory):
    script = f"""{rping(guest.address, listen="0.0.0.0")}
        {rping(guest.address6)}
        {FAULTS} mad-timeout.get"""
    return record(guest, tmp_path_factory.mktemp("ping"), script)


def test_events_print_as_the_kernel_prints_them(ping):
    ours = kernel_side(ping)
    assert ours == ftrace(ping)
    expected = {"cm_id_attach", "icm_send_req", "cq_process", "ib_mad_ib_send_mad", "ib_umad_write"}
    assert expected <= {name for _, name, _ in ours}
    assert f"has {ours.total()} of the kernel's events" in (ping.parent / "log").read_text()


def test_babeltrace_has_both_sides_in_causal_order(ping):
    events = babeltrace(ping)
    assert [(e.time - events[0].time, e.kind) for e in events] == [
        (line.time - lines[0].time, line.kind.removeprefix("kernel:"))
        for lines in [show(ping)]
        for line in lines
    ]
    for address in "192.0.2.1:7174", "[2001:db8::1]:7174":
        assert [e.provider for e in events.named("cm_send_req", dstaddr=address)] == [
            "rdma_cma",
            "kernel",
        ]
        for step in "ADDR_RESOLVED", "ROUTE_RESOLVED":
            both = events.named("cm_event_handler", dstaddr=address, event=step)
            assert [e.provider for e in both] == ["kernel", "rdma_cma"]
        both = events.named("cm_event_handler", srcaddr=address, event="CONNECT_REQUEST")
        assert [e.provider for e in both] == ["kernel", "rdma_cma"]


def test_stock_kernel_is_joined_by_address_number_and_thread(ping):
    lines = show(ping)
    for kind, count in ("cm_send_req", 2), ("cm_send_rep", 2), ("mr_dereg", 14):
        ours, kernels = of_kind(lines, kind), of_kind(lines, f"kernel:{kind}")
        assert len(ours) == count and all(map(names, ours))
        assert sorted((k.thread, names(k)) for k in kernels) == sorted(
            (line.thread, names(line)) for line in ours
        )
    assert len(names(of_kind(lines, "kernel:cm_send_req")[0])) == 2
    for kind in "cm_req_handler", "cm_disconnect":
        ours = sorted(map(names, of_kind(lines, kind)))
        assert ours and sorted(map(names, of_kind(lines, f"kernel:{kind}"))) == ours
    assert sorted(map(names, of_kind(lines, "kernel:cm_id_attach"))) == sorted(
        map(names, of_kind(lines, "cm_id_create"))
    )
    # The kernel's own CQ has an id that the programs' CQs have too.
    unknowable = of_kind(lines, "kernel:cq_poll")
    unknowable += [k for k in of_kind(lines, "kernel:cm_id_destroy") if "src=(einval)" in k.text]
    assert unknowable and not any(map(names, unknowable))


def test_filters_reach_the_kernel(ping):
    request = show("-e", "rdma_cma:cm_send_req", ping)[0]
    both = ["cm_send_req", "kernel:cm_send_req"]
    for choice in ("--pid", request.pid), ("--qp", field(request, "qp_num")):
        assert [line.kind for line in show("-e", "cm_send_req", *choice, ping)] == both
    assert {line.kind for line in show("-e", "icm_send_r?q", ping)} == {"kernel:icm_send_req"}
    assert "kernel:cq_poll" not in {line.kind for line in show("--errors", ping)}


def test_kernel_changes_no_total_and_no_finding(ping):
    alone = ping / "lane", ping / "lttng"
    assert stat(ping)["totals"] == stat(*alone)["totals"]
    assert report(ping)["findings"] == report(*alone)["findings"] != []


def test_timeline_has_kernel_events(ping, tmp_path):
    timeline = export(tmp_path / "timeline", ping)
    drawn = Counter(steady(s.arguments["event"]) for s in timeline.on(r"kernel, CPU \d"))
    assert drawn == Counter(f"{name}: {text}" for _, name, text in ftrace(ping).elements())
    assert [s.name for s in timeline.on(r"CM id \d+")].count("kernel:cm_send_req") == 2


def test_damage_is_survived(ping, tmp_path):
    chance = random.Random(1)
    kept = []
    for index, path in enumerate(sorted((ping / "kernel").iterdir()) * 6):
        copy = shutil.copytree(ping / "kernel", tmp_path / str(index))
        data = bytearray(path.read_bytes())
        for _ in range(10):
            data[chance.randrange(len(data) // 10, len(data))] = chance.choice(b'\0\x1b"09{}\xff\n')
        (copy / path.name).write_bytes(data)
        text = output("show", copy)
        assert "\x1b" not in text
        kept.append(text.count(": kernel:"))
        output("stat", copy)
    assert min(kept) < kernel_side(ping).total() and max(kept) > 0


def test_refusals(guest):
    denied = guest.run(
        f"""cp -r {BIN} {BIN}/../lib /tmp && chmod -R a+rX /tmp/bin /tmp/lib
        setpriv --reuid nobody /tmp/bin/rdmatrace record --kernel -o /tmp/denied -- echo ran
        echo $?; rm -r /tmp/bin /tmp/lib; [ ! -e /tmp/denied ]"""
    )
    assert denied.stdout == "125\n"
    assert re.fullmatch(r"rdmatrace: --kernel needs .*; run it as root.*\n", denied.stderr)
    for option in "--flight", "--max-size=1G":
        result = rdmatrace("record", "--kernel", option, "--", "true")
        assert result.returncode == 125
        assert re.fullmatch(r"rdmatrace: --kernel and \S+ do not go together; .*\n", result.stderr)


def test_killed_recorder_is_reaped_and_a_live_one_is_not(guest, tmp_path):
    result = guest.run(
        f"""set -e
        {start_alone("killed")}
        kill -KILL $recorder; wait $recorder || true
        cat {TRACING}/instances/*/tracing_on
        {start_alone("first")}
        first=$recorder
        {start_alone("second")}
        ls {TRACING}/instances | wc -l
        {rping(guest.address)}
        {STOP}; recorder=$first; {STOP}
        ls {TRACING}/instances | wc -l""",
        cwd=tmp_path,
    )
    assert result.stdout.split() == ["0", "2", "0"]
    # Both recorders hold the same events, and together give each once.
    for paths in [tmp_path / "first"], [tmp_path / "first", tmp_path / "second"]:
        (request,) = show("-e", "cm_send_req", *paths)
        assert (request.kind, request.command) == ("kernel:cm_send_req", "rping")
        assert not names(request)


@pytest.fixture(scope="module")
def nvme(share, tmp_path_factory):
    """Kernel consumers alone. A second recorder, with small buffers, is stopped meanwhile."""
    folder = tmp_path_factory.mktemp("nvme")
    with Guest(share) as guest:
        guest.run(
            f"""set -e; {NVME_UP}
            echo 8192 >{TRACING}/buffer_size_kb; {FTRACE_ON}
            {start_alone("lossy")}
            lossy=$recorder; kill -STOP $lossy; echo 16 >{TRACING}/instances/*/buffer_size_kb
            {start_alone()}
            {NVME_READ}
            rdma link delete rxe0
            {STOP}; recorder=$lossy; kill -CONT $lossy; {STOP}; {FTRACE_OFF}""",
            cwd=folder,
        )
    return folder / "trace"


def test_kernel_consumers_count_as_in_ftrace(nvme):
    events = ftrace(nvme)
    assert kernel_side(nvme) == events
    counts = Counter(name for _, name, _ in events.elements())
    assert counts["cq_poll"] > 500 and counts["mr_alloc"] > 16 and counts["cm_remove_one"] == 1
    document = stat(nvme)
    (kernel,) = document["kernels"]
    assert {row["event"]: row["count"] for row in kernel["events"]} == counts
    assert sum(cq["polls"] for cq in kernel["cqs"]) == counts["cq_poll"]
    assert sum(cq["completions"] for cq in kernel["cqs"]) == sum(
        int(text.split()[-1]) for _, name, text in events.elements() if name == "cq_poll"
    )
    assert not any(document["totals"].values()) and not document["gaps"]
    assert report(nvme)["findings"] == []


def test_kernel_losses_are_counted(nvme):
    lossy = nvme.parent / "lossy"
    lost = stat(lossy)["totals"]["lost_events"]
    assert lost and kernel_side(lossy).total() + lost == ftrace(nvme).total()
    assert babeltrace(lossy).discarded == lost
    assert {field(line, "cause") for line in show("-e", "lost", lossy)} == {"KERNEL"}
    assert f"{lost:,} events lost" in (nvme.parent / "lossy.log").read_text()


@pytest.mark.full
def test_module_loaded_meanwhile_is_picked_up(share, tmp_path):
    enabled = f"until grep -qs 1 {TRACING}/instances/*/events/ib_umad/enable; do sleep 0.05; done"
    use = f"modprobe ib_umad; {enabled}; {FAULTS} mad-timeout.get; sleep 0.3"
    with Guest(share, kernel="6.12") as guest:
        guest.run(
            f"set -e; rmmod ib_umad; {start_alone()}; {use}; rmmod ib_umad; {use}; {STOP}",
            cwd=tmp_path,
        )
    assert len(babeltrace(tmp_path / "trace").named("ib_umad_write")) == 2
    assert "(ib_umad) was loaded during the recording" in stat(tmp_path / "trace")["gaps"][0]


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def patched(request, share, tmp_path_factory):
    with Guest(share, kernel=request.param, patched=True) as guest:
        # A second run, on a wildcard listener, has kernel ids that differ from its handles.
        script = f"{rping(guest.address)}\n{rping(guest.address, listen='0.0.0.0')}"
        return record(guest, tmp_path_factory.mktemp("patched"), script)


@pytest.mark.full
def test_patched_events_print_as_the_kernel_prints_them(patched):
    assert kernel_side(patched) == ftrace(patched)


@pytest.mark.full
def test_each_creation_is_joined_to_one_kernel_event(patched):
    lines = show(patched)
    for kind, mirror, count, same in (
        ("mr_alloc", "uverbs_mr_reg", 14, ("handle", "length", "iova")),
        ("cq_alloc", "uverbs_cq_create", 4, ("handle", "nr_cqe", "cqe")),
        ("qp_create", "uverbs_obj_create", 4, ("handle",)),
    ):
        assert len(of_kind(lines, kind)) == count
        for ours in of_kind(lines, kind):
            (kernels,) = of_kind(lines, f"kernel:{mirror}", *names(ours))
            assert kernels.thread == ours.thread and kernels.time < ours.time
            assert [field(kernels, name) for name in same] == [field(ours, name) for name in same]


@pytest.mark.full
def test_each_cm_event_is_joined_to_one_kernel_event(patched):
    lines = show(patched)
    assert len(of_kind(lines, "cm_event_handler")) >= 10
    for ours in of_kind(lines, "cm_event_handler"):
        (name,) = names(ours)
        (fetch,) = [
            line
            for line in of_kind(lines, "kernel:ucma_event_fetch", name)
            if handled(line) == handled(ours)
        ]
        assert fetch.thread == ours.thread and fetch.time < ours.time
        (attach,) = of_kind(lines, "kernel:cm_id_attach", name)
        handlers = of_kind(lines, "kernel:cm_event_handler", name)
        assert [*map(handled, handlers)].count(handled(ours)) == 1
        assert {field(line, "cm.id") for line in [fetch, *handlers]} == {field(attach, "cm.id")}
        assert {field(line, "dst") for line in handlers} == {field(ours, "dst")}


@pytest.mark.full
def test_stat_has_interrupt_latency_and_waits(patched):
    lines = show(patched)
    pings = [p for p in stat(patched)["processes"] if p["comm"] == "rping"]
    assert len(pings) == 4
    for process in pings:
        (cq,) = process["cqs"]
        latencies, since = [], None
        for line in lines:
            if f"cq:{process['pid']}.{cq['cq_id']}" not in names(line):
                continue
            if line.kind == "kernel:uverbs_cq_interrupt":
                since = since or line.time
            elif line.kind == "cq_poll" and since:
                latencies.append(line.time - since)
                since = None
        measured = cq["interrupt_to_poll_ns"]
        assert [measured[key] for key in ("count", "min", "max")] == [
            f(latencies) for f in (len, min, max)
        ]

        fetched = {
            (*names(line), handled(line))
            for line in of_kind(lines, "cm_event_handler")
            if line.pid == process["pid"]
        }
        assert {row["event"]: row["waited_ns"]["total"] for row in process["cm_events"]} == {
            handled(line): int(field(line, "wait_ns"))
            for line in of_kind(lines, "kernel:ucma_event_fetch")
            if (*names(line), handled(line)) in fetched
        }
