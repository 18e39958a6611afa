# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""rdma-core's libraries: the installed ones, and other builds of them."""

import os
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness.commands import output
from harness.paths import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rdmatrace"
NEWER_RELEASE = "65"

_DT_SYMBOLIC = 16


def build(folder, *options, targets=("all",), **environment):
    """Build the tree afresh, with warnings as errors."""
    configure = ["cmake", "-GNinja", "-S", ROOT, "-B", folder, "-DRDMATRACE_WERROR=ON", *options]
    output(*configure, env=os.environ | environment)
    output("cmake", "--build", folder, "--target", *targets)
    return folder


def installed(variable):
    """The installed libibverbs' "libdir" or "includedir"."""
    return Path(output("pkg-config", f"--variable={variable}", "libibverbs").strip())


def copy_as_symbolic(library, folder):
    """A copy whose calls to its own exports stay inside it, as after -Bsymbolic-functions."""
    start, count = re.search(
        r"at offset (\w+) contains (\d+) entries", output("readelf", "-d", library)
    ).groups()
    image = bytearray(library.read_bytes())
    # The linker leaves spare entries after the DT_NULL that ends the section.
    end = int(start, 16) + 16 * (int(count) - 1)
    assert image[end : end + 32] == bytes(32)
    struct.pack_into("<q", image, end, _DT_SYMBOLIC)
    (folder / library.name).write_bytes(image)


def newer_rdma_core():
    """The prefix of conda-forge's rdma-core, which is downloaded once."""
    prefix = CACHE / f"rdma-core-{NEWER_RELEASE}"
    if not (prefix / "complete").exists():
        if not shutil.which("micromamba"):
            pytest.skip(f"rdma-core {NEWER_RELEASE} comes from conda-forge: put micromamba on PATH")
        shutil.rmtree(prefix, ignore_errors=True)
        options = "--yes --quiet --override-channels --channel conda-forge".split()
        output("micromamba", "create", *options, "--prefix", prefix, f"rdma-core={NEWER_RELEASE}")
        (prefix / "complete").touch()
    return prefix
