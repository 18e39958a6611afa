# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The series in buildlib/kernel, on each of Debian's kernels, seen through plain ftrace."""

import collections
import errno
import re
import shutil
from pathlib import Path

import pytest

from harness.commands import output
from harness.ftrace import TRACING, ftrace_events
from harness.guest import Guest
from harness.paths import BUILD, ROOT
from harness.scripts import rping

pytestmark = pytest.mark.full

KERNEL_DIR = ROOT / "buildlib" / "kernel"
COVER_LETTER, *PATCHES = sorted(KERNEL_DIR.glob("*.patch"))
SYSTEMS = "{ib_uverbs,rdma_ucm,rdma_cma,rdma_core}"


def build_modules(kernel, *options):
    return Path(output(KERNEL_DIR / "build-modules", "--kernel", kernel, *options).strip())


def number_or_word(text):
    return int(text, 0) if re.fullmatch(r"-?\d+|0x[0-9a-f]+", text) else text


def named_values(text):
    return {name: number_or_word(value) for name, value in re.findall(r"([\w.]+)=(\S+)", text)}


class Ftrace:
    """What ftrace logged while a script ran, and the NAME=VALUE pairs that the script printed."""

    def __init__(self, guest, script):
        said = guest.run(f"""set -e
            echo >{TRACING}/trace
            echo 1 | tee {TRACING}/events/{SYSTEMS}/enable >/dev/null
            {script}
            echo >{TRACING}/set_event
            cat {TRACING}/trace""").stdout
        printed, _, log = said.partition("# tracer:")
        self.told = named_values(printed)
        self.events = [
            {"name": name, "tid": int(tid), "text": text, **named_values(text)}
            for tid, name, text in ftrace_events(log)
        ]

    def rows(self, name, fields, **where):
        """The named fields of each `name` event whose other fields are as in `where`."""
        return [
            tuple(event[field] for field in fields.split())
            for event in self.events
            if event["name"] == name and where.items() <= event.items()
        ]

    def value(self, name, field, **where):
        ((value,),) = self.rows(name, field, **where)
        return value


@pytest.fixture(scope="module", params=["6.1", "6.12"])
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def patched(share, kernel):
    """rxe0 is made anew, as device 2, so that neither a constant 0 nor siw0's 1 passes for it."""
    with Guest(share, kernel=kernel, patched=True, siw=True) as guest:
        guest.run("rdma link delete rxe0 && rdma link add rxe0 type rxe netdev eth0")
        yield guest


@pytest.fixture(autouse=True)
def kernel_has_no_complaint(request):
    """After each test, so that the one to provoke a warning fails, also when it is run alone."""
    guest = "patched" in request.fixturenames and request.getfixturevalue("patched")
    yield
    if guest:
        assert not re.findall(".*(?:WARNING|BUG):.*", guest.run("dmesg").stdout)


@pytest.fixture(scope="module")
def ping(patched):
    return Ftrace(patched, rping(patched.address))


@pytest.fixture(scope="module")
def provoked(patched, ping):
    """Comes after `ping`, so that the kernel's ids differ from this program's handles."""
    return Ftrace(patched, f"{BUILD}/tests/bin/provoke-kernel-events {patched.address}")


def test_series_applies_without_fuzz(kernel, tmp_path):
    tree = shutil.copytree(build_modules(kernel, "--source"), tmp_path / "linux", symlinks=True)
    git = ["git", "-C", tree, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    output(*git, "init")
    output(*git, "add", ".")
    output(*git, "commit", "-m", "stock")
    output(*git, "am", "--whitespace=error", *PATCHES)
    assert f" 00/{len(PATCHES)}] " in COVER_LETTER.read_text()


def test_checkpatch_is_content(kernel, tmp_path):
    checkpatch = build_modules(kernel, "--source") / "scripts" / "checkpatch.pl"
    # FILE_PATH_CHANGES asks of any new file whether MAINTAINERS covers it, and it covers these.
    options = ["--no-tree", "--no-signoff", "--ignore", "FILE_PATH_CHANGES"]
    report = output("perl", checkpatch, *options, *PATCHES, cwd=tmp_path)
    assert report.count("total: 0 errors, 0 warnings") == len(PATCHES)


def test_export_crcs_are_the_stock_ones(kernel):
    def exports(symvers):
        modules = collections.defaultdict(dict)
        for line in symvers.read_text().splitlines():
            crc, symbol, module = line.split("\t")[:3]
            modules[Path(module).name][symbol] = crc
        return modules

    built = build_modules(kernel)
    (stock,) = built.parent.glob("headers/usr/src/*/Module.symvers")
    ours, theirs = exports(built / "Module.symvers"), exports(stock)
    assert set(ours) == {"ib_core", "ib_uverbs", "rdma_cm"} and not theirs["rdma_ucm"]
    assert ours == {module: theirs[module] for module in ours}


def test_stock_drivers_load(patched):
    patched.run("modprobe -a mlx5_ib irdma nvme-rdma")


def test_formats_need_no_kernel_headers_and_are_documented(patched):
    """A tool that reads the format files cannot look up an enum's name."""
    formats = patched.run(f"cat {TRACING}/events/{{ib_uverbs,rdma_ucm}}/*/format").stdout
    manual = (ROOT / "Documentation" / "kernel.md").read_text()
    events = re.findall(r"name: (\w+)(.*?)print fmt: (.*?)$", formats, re.S | re.M)
    assert len(events) == 14
    for name, fields, text in events:
        assert not re.search(r"\{ *[A-Z]", text), name
        row = "".join(re.findall(rf"^\| `{name}` \|(.*)", manual, re.M))
        for field in re.findall(r"field:\w+ (?!common_)(\w+);", fields):
            assert f"`{field}`" in row, name


def test_cm_id_attach_has_the_id_of_the_events_after_it(ping):
    attached = {}
    for event in ping.events:
        if event["name"] == "cm_id_attach":
            assert event["cm.id"] not in attached
            attached[event["cm.id"]] = event["src"]
        elif event["name"].startswith("cm_") and event["dev"] != -1:
            assert attached[event["cm.id"]] == event["src"], event
    assert len(attached) == 3


def test_events_name_the_device(ping, provoked):
    assert provoked.told["dev"] == 2
    bound = [event for event in ping.events if event["dev"] != -1]
    assert {event["dev"] for event in bound} == {2}
    assert {"cm_event_handler", "cm_send_req", "cm_disconnect", "cq_poll", "mr_dereg"} <= {
        event["name"] for event in bound
    }
    assert all(event["src"] == "(einval)" for event in ping.events
               if event["dev"] == -1 and event["name"].startswith("cm_"))


def test_each_of_rpings_objects_is_created_and_destroyed_once(ping):
    registered = ping.rows("uverbs_mr_reg", "handle mr.id", rc=0)
    assert len(set(registered)) == 7
    assert sorted(ping.rows("mr_dereg", "mr.id")) == sorted((mr,) for _, mr in registered)
    queues = ping.rows("uverbs_cq_create", "handle cq.id", rc=0)
    assert len(set(queues)) == 2
    for kind, made in ("MR", registered), ("CQ", queues):
        for name in "uverbs_obj_create", "uverbs_obj_destroy":
            assert sorted(ping.rows(name, "handle id", type=kind)) == sorted(made)
    assert len(set(ping.rows("uverbs_obj_create", "ctx.id"))) == 2


def test_rpings_qps_name_each_other(ping):
    active = ping.value("cm_send_req", "qp_num")
    passive = ping.value("cm_send_rep", "qp_num")
    ready = ping.rows("uverbs_qp_modify", "qp_num dest_qp_num", state="RTR")
    assert ready == [(passive, active), (active, passive)]


def test_each_cm_event_is_queued_once_and_then_fetched(ping):
    handled = [
        (cm, text.split()[4]) for cm, text in ping.rows("cm_event_handler", "cm.id text")
    ]
    assert sorted(ping.rows("ucma_event_queue", "cm.id event")) == sorted(handled)
    fields = "handle cm.id uid event status"
    fetched = ping.rows("ucma_event_fetch", fields)
    # Either side may exit before it fetches its DISCONNECTED.
    assert len(set(fetched)) == len(fetched) >= 5
    assert set(fetched) <= set(ping.rows("ucma_event_queue", fields))


def test_passive_id_gets_its_uid_at_accept(ping):
    passive = ping.value("cm_send_rep", "cm.id")
    request = ping.rows("ucma_event_fetch", "handle cm.id", event="CONNECT_REQUEST")
    assert request == ping.rows("ucma_id_create", "handle cm.id", uid=0)
    assert request == ping.rows("ucma_id_accept", "handle cm.id")
    uid = ping.value("ucma_id_accept", "uid")
    assert ping.value("ucma_event_fetch", "uid", event="ESTABLISHED") == uid != 0
    assert ping.value("ucma_id_destroy", "uid", **{"cm.id": passive}) == uid


def test_cm_id_is_known_by_its_address_and_its_event_waits(provoked):
    told = provoked.told
    cm = provoked.value("cm_id_attach", "cm.id")
    assert provoked.rows("ucma_id_create", "tid dev cm.id", uid=told["uid"]) == [
        (told["pid"], -1, -1)
    ]
    assert provoked.rows("ucma_event_fetch", "tid dev cm.id uid event status") == [
        (told["pid"], told["dev"], cm, told["uid"], "ADDR_RESOLVED", 0)
    ]
    assert told["delay_ns"] <= provoked.value("ucma_event_fetch", "wait_ns") < 60e9
    assert provoked.value("ucma_id_destroy", "cm.id", uid=told["uid"]) == cm


def test_registration_and_its_failures(provoked, kernel):
    told = provoked.told
    page, handle = told["page"], told["mr"]
    mr = provoked.value("mr_dereg", "mr.id")
    pd = provoked.value("uverbs_obj_create", "id", type="PD", handle=told["pd"])
    expected = [
        ("REG", -1, -1, -1, page, 8192, page, 1, -errno.EFAULT),
        ("DMABUF", -1, -1, -1, 0, 0, 0, 0, -errno.EOPNOTSUPP),
        ("REG", handle, mr, pd, page, 100, 0x7000, 1, 0),
    ]
    if kernel == "6.1":
        # This rxe has no rereg, so the request is refused before it reaches a handler.
        assert told["rereg_errno"] == errno.EOPNOTSUPP
    else:
        expected.append(("REREG", handle, mr, pd, 0, 0, 0, 4, 0))
        expected.append(("REREG", handle, -1, -1, 0, 0, 0, 2, -errno.EINVAL))
    fields = "path handle mr.id pd.id start length iova access rc"
    assert provoked.rows("uverbs_mr_reg", fields, tid=told["pid"], dev=told["dev"]) == expected


def test_cq_creation_and_its_failures(provoked):
    told = provoked.told
    by_ioctl, by_write = provoked.rows("uverbs_obj_create", "handle id", type="CQ")
    assert by_ioctl[0] == told["cq"]
    fields = "handle cq.id nr_cqe cqe comp_vector channel rc"
    assert provoked.rows("uverbs_cq_create", fields, tid=told["pid"], dev=told["dev"]) == [
        (-1, -1, 1 << 30, 0, 0, 0, -errno.EINVAL),
        (*by_ioctl, 2, told["cqe"], 1, 1, 0),
        (-1, -1, 1 << 29, 0, 0, 0, -errno.EINVAL),
        (*by_write, 7, 7, 0, 0, 0),
    ]


def test_destruction_gives_its_reason(provoked):
    assert provoked.rows("uverbs_obj_destroy", "reason rc", type="MR") == [("DESTROY", 0)]
    assert provoked.rows("uverbs_obj_destroy", "id reason rc", type="QP") == [
        (provoked.told["qp_num"], "CLOSE", 0)
    ]
    pd = provoked.rows("uverbs_obj_destroy", "reason rc", type="PD", handle=provoked.told["pd"])
    assert pd == [("DESTROY", -errno.EBUSY), ("CLOSE", 0)]


def test_qp_transitions(provoked):
    told = provoked.told
    qp = {"dev": told["dev"], "handle": told["qp"], "qp_num": told["qp_num"]}
    assert provoked.rows("uverbs_qp_modify", "state attr_mask rc", **qp) == [
        ("RTS", 0x1, -errno.EINVAL),
        ("INIT", 0x71, 0),
        ("UNCHANGED", 0x40, 0),
        ("ERR", 0x1, 0),
    ]


def test_interrupt_wakeup_and_overrun(provoked):
    told = provoked.told
    cq = told["dev"], told["cq"], provoked.value("uverbs_cq_create", "cq.id", handle=told["cq"])
    assert provoked.rows("uverbs_cq_interrupt", "dev handle cq.id") == [cq]
    assert provoked.rows("uverbs_cq_wakeup", "dev handle cq.id tid") == [(*cq, told["pid"])]
    assert told["delay_ns"] <= provoked.value("uverbs_cq_wakeup", "latency_ns") < 60e9
    assert provoked.rows("uverbs_obj_event", "dev handle id type event") == [(*cq, "CQ", "CQ_ERR")]


def test_siw_carries_rping_and_its_port_event_is_traced(patched):
    trace = Ftrace(patched, f"""{rping(patched.siw_address)}
        exec 3< <(exec stdbuf -oL ibv_asyncwatch -d siw0)
        read -r <&3
        ip link set eth1 down
        grep -q PORT_ERR <&3
        kill $!
        ip link set eth1 up""")
    assert trace.rows("cm_id_attach", "device dev") == [("siw0", 1)] * 3
    contexts = trace.rows("uverbs_obj_create", "ctx.id", type="ASYNC_EVENT")
    assert trace.rows("uverbs_device_event", "dev port ctx.id", event="PORT_ERR") == [
        (1, 1, *contexts[-1])
    ]
