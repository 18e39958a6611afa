# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The Debian packages of HEAD: built in one fresh root, and installed in another."""

import json
import shlex
import tempfile

import pytest

from harness.commands import output
from harness.paths import ROOT
from harness.scripts import RPING, rping
from harness.shipping import VERSION, assert_traces
from harness.trace import babeltrace

pytestmark = pytest.mark.full

OURS = "librdmatrace rdmatrace rdmatrace-kernel-patches"
LIBDIR = "lib/x86_64-linux-gnu"


def in_fresh_root(folder, script):
    start = """apt-get -qq update
        apt() { apt-get -qq --no-install-recommends -o APT::Sandbox::User=root "$@" >/dev/null; }"""
    output(ROOT / "buildlib/debian-root", folder, "bash", "-exc", f"{start}\n{script}")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """With only what Build-Depends names, and with the link-time optimisation that some turn on."""
    folder = tmp_path_factory.mktemp("deb")
    output("git", "clone", "-q", ROOT, folder / "rdmatrace")
    in_fresh_root(folder, """cd rdmatrace
        apt build-dep .
        DEB_BUILD_OPTIONS=optimize=+lto dpkg-buildpackage --no-sign""")
    return folder


@pytest.fixture(scope="module")
def installed(built):
    """Lists of a root's packages and files at each step, and a copy of it with the tool in it."""
    in_fresh_root(built, f"""
        note() {{
            dpkg-query -W -f '${{Package}}\\n' >$1.packages
            find / -xdev ! -path /var/log/\\* >$1.files
        }}
        note bare
        apt install ./librdmatrace_*.deb
        note library
        apt install ./rdmatrace_*.deb rdma-core rdmacm-utils ibverbs-providers iproute2
        note tool
        tar -C / --one-file-system --exclude './dev/*' --exclude ./var/lib/apt -cf root.tar .
        apt install ./rdmatrace-kernel-patches_*.deb
        rdmatrace-build-modules --help
        note all
        dpkg -L {OURS} >owned.files
        apt purge {OURS}
        note purged
        ldconfig -p >cache.files""")
    return lambda name: set((built / name).read_text().splitlines())


@pytest.fixture
def root(built, installed):
    """That copy, outside the guest's share, which is uncached and too slow to run programs from."""
    with tempfile.TemporaryDirectory() as folder:
        output("tar", "-C", folder, "--no-same-owner", "-xpf", built / "root.tar")
        (built / "root.tar").unlink()
        yield folder


def test_lintian_has_nothing_to_say(built):
    (changes,) = built.glob("*.changes")
    tags = "error,warning,info"
    assert output("lintian", "--display-info", "--fail-on", tags, changes) == ""
    assert (built / f"rdmatrace_{VERSION}.dsc").exists()


def test_the_library_brings_only_lttng_ust(installed):
    added = installed("library.packages") - installed("bare.packages")
    assert {name for name in added if not name.startswith("liblttng-ust")} == {"librdmatrace", "libnuma1"}


def test_purging_leaves_nothing(installed):
    removed = installed("all.files") - installed("purged.files")
    assert "/usr/bin/rdmatrace" in removed
    assert {path for path in removed if not path.startswith("/var/")} <= installed("owned.files")
    left = installed("purged.files") | installed("purged.packages") | installed("cache.files")
    assert [line for line in left if "rdmatrace" in line] == []


def test_the_files_trace_from_anywhere(built, tmp_path):
    for deb in built.glob(f"*rdmatrace_{VERSION}_*.deb"):
        output("dpkg-deb", "--extract", deb, tmp_path)
    assert_traces(tmp_path / "usr", LIBDIR, tmp_path / "trace")


def test_an_unprivileged_user_traces_rping(root, installed, guest, tmp_path):
    assert not {"gcc", "make", "cmake", "libc6-dev"} & installed("tool.packages")
    ping = f"bash -c {shlex.quote(rping(guest.address).replace(str(RPING), '/tmp/rping'))}"
    as_nobody = f"""cd /tmp
        test $(id -u) = 65534
        rdmatrace record -o recorded -- {ping}
        test -d recorded/lttng
        rdmatrace report --json recorded >report.json
        lttng-sessiond --daemonize --no-kernel
        lttng create --output by-hand
        lttng enable-event --userspace 'rdma_*'
        lttng start
        LD_PRELOAD=librdmatrace.so {ping}
        lttng destroy"""
    as_root = f"""cd {root}
        for folder in dev sys; do mount --rbind /$folder $folder; done
        mount -t proc proc proc
        for folder in tmp run dev/shm; do mount -t tmpfs tmpfs $folder; done
        install {RPING} tmp
        chroot --userspec nobody:nogroup . env -i HOME=/tmp PATH=/usr/bin \\
            bash -exc {shlex.quote(as_nobody)}
        cp -r tmp/{{recorded,by-hand,report.json}} {tmp_path}"""
    guest.run(f"unshare --mount --pid --fork bash -ec {shlex.quote(as_root)}", timeout=100)

    for name in "recorded", "by-hand":
        events = babeltrace(tmp_path / name)
        assert events.named("process_start", comm="rping").values("uid") == [65534] * 2
        assert len(events.named("cm_event_handler", event="ESTABLISHED")) == 2
        assert len(events.named("post_send", opcode="RDMA_READ")) == 3
    findings = json.loads((tmp_path / "report.json").read_text())["findings"]
    assert [each for each in findings if each["severity"] == "error"] == []
