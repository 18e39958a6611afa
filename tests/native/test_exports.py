# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Each function and slot of rdma-core's is traced, or left alone for a stated reason."""

import fnmatch
import re

import pytest

from harness.commands import output
from harness.libraries import installed, newer_rdma_core
from harness.paths import ROOT
from harness.trace import PRELOAD

LIBRARIES = "ibverbs rdmacm ibumad mlx4 mlx5 efa hns mana ionic".split()
TABLES = "ibv_context_ops verbs_context ibv_cq_ex ibv_qp_ex ibv_wq ibv_dm".split()
LEFT_ALONE = [
    pattern
    for line in (ROOT / "tests/coverage/left-alone.txt").read_text().splitlines()
    if line.startswith("\t")
    for pattern in line.split()
]


def exports(library):
    """(name, "@" or "@@", version) for each public function."""
    found = re.findall(r" T (\w+)(@@?)(\S+)", output("nm", "-D", "--defined-only", library))
    return [symbol for symbol in found if "PRIVATE" not in symbol[2]]


def functions(libdir):
    """The version of each function that a program linked today gets."""
    paths = [path for name in LIBRARIES for path in libdir.glob(f"lib{name}.so.?")]
    return {name: version for path in paths for name, at, version in exports(path) if at == "@@"}


def slots(includedir):
    header = (includedir / "infiniband/verbs.h").read_text()
    return {
        f"{table}.{member}"
        for table in TABLES
        for member in re.findall(
            r"\(\*(\w+)\)", re.search(rf"^struct {table} {{.*?^}}", header, re.M | re.S)[0]
        )
    }


def is_traced(name, wrappers, shims):
    """The function that takes over a slot is called shim_SLOT."""
    member = {"ibv_wq.post_recv": "post_wq_recv"}.get(name, name.partition(".")[2])
    return name in wrappers or f"shim_{member}" in shims


def check_release(libdir, includedir):
    """Returns what is left alone."""
    wrappers = {name: version for name, _, version in exports(PRELOAD)}
    shims = set(re.findall(r" t (shim_\w+)", output("nm", PRELOAD)))
    upstream = functions(libdir)
    assert "ibv_open_device" in upstream and "mlx5dv_init_obj" in upstream
    for name in wrappers.keys() & upstream.keys():
        assert wrappers[name] == upstream[name], name
    names = {*upstream, *slots(includedir)}
    listed = {name for pattern in LEFT_ALONE for name in fnmatch.filter(names, pattern)}
    assert listed == {name for name in names if not is_traced(name, wrappers, shims)}
    return listed


def test_installed_release():
    check_release(installed("libdir"), installed("includedir"))


@pytest.mark.full
def test_newer_release():
    prefix = newer_rdma_core()
    listed = check_release(prefix / "lib", prefix / "include")
    assert [pattern for pattern in LEFT_ALONE if not fnmatch.filter(listed, pattern)] == []
    assert {name for name, _, _ in exports(PRELOAD)} <= set(functions(prefix / "lib"))
