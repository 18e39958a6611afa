# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""This tree as one more subdirectory of Debian's rdma-core source."""

import shutil

import pytest

from harness.commands import output
from harness.paths import ROOT
from harness.scripts import rping
from harness.shipping import PAGES, assert_traces, files_under
from harness.trace import babeltrace

pytestmark = pytest.mark.full

# Ours, and as much of rdma-core as rping needs on Soft-RoCE.
PARTS = "rdmatrace", "libibverbs", "librdmacm", "librdmacm/examples", "providers/rxe"


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fork")
    source = shutil.copytree(
        output(ROOT / "buildlib/rdma-core-source").strip(), folder / "source", symlinks=True
    )
    output("git", "clone", "-q", ROOT, source / "rdmatrace")
    with open(source / "CMakeLists.txt", "a") as lists:
        lists.write("add_subdirectory(rdmatrace)\n")
    flags = f"-DCMAKE_INSTALL_PREFIX={folder}/prefix", "-DNO_PYVERBS=1", "-DENABLE_WERROR=1"
    output("cmake", "-GNinja", "-S", source, "-B", folder / "build", *flags)
    output("ninja", "-C", folder / "build", *(f"{part}/install" for part in PARTS))
    return folder


def test_it_is_built_from_that_trees_headers_and_libraries(top):
    headers = set(output("ninja", "-C", top / "build", "-t", "deps").split())
    assert [path for path in headers if path.startswith(("/usr/include/infiniband", "/usr/include/rdma"))] == []
    (wrapper,) = top.glob("build/rdmatrace/runtime/**/libibverbs/qp.c.o")
    used = output("ninja", "-C", top / "build", "-t", "deps", wrapper.relative_to(top / "build"))
    assert "include/infiniband/verbs.h" in used
    assert f"{top}/build/lib/libibverbs.so.1" in output("ldd", top / "build/rdmatrace/examples/overrun")


def test_it_is_installed_with_that_tree(top, tmp_path):
    assert "/rdmatrace/cmake_install.cmake" in (top / "build/cmake_install.cmake").read_text()
    assert {f"man{name[-1]}/{name}" for name in PAGES} <= files_under(top / "prefix/share/man")
    assert_traces(top / "prefix", "lib", tmp_path / "trace")


def test_it_traces_that_trees_rping(top, guest, tmp_path):
    (tmp_path / "ping").write_text(rping(guest.address))
    prefix = top / "prefix"
    script = f"PATH={prefix}/bin:$PATH LD_LIBRARY_PATH={prefix}/lib rdmatrace record -o trace -- bash ping"
    guest.run(script, cwd=tmp_path, timeout=120)
    events = babeltrace(tmp_path / "trace")
    assert len(events.named("post_send", opcode="RDMA_READ")) == 3
    for name in "bin/rping", "lib/librdmatrace.so", "lib/libibverbs.so", "lib/librdmacm.so":
        paths = [path for path in events.named("module").values("path") if name[3:] in path]
        assert paths and all(path.startswith(f"{prefix}/{name}") for path in paths), name
