# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""cmake --install, and what the packages' files must agree with."""

import re

import pytest

from harness.commands import output
from harness.paths import BUILD, ROOT
from harness.shipping import PAGES, VERSION, assert_traces, files_under

PATCHES = {path.name for path in (ROOT / "buildlib/kernel").glob("*.patch")}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed in one place, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    output("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libdir():
    return re.search(r"^CMAKE_INSTALL_LIBDIR:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def test_the_product_is_installed_and_nothing_else(prefix, libdir):
    kernel = PATCHES | {"Kbuild", "stock-crcs.h", "build-modules", "debian.sh"}
    assert files_under(prefix) == {
        "bin/rdmatrace",
        "bin/rdmatrace-build-modules",
        f"{libdir}/librdmatrace.so",
        f"{libdir}/rdmatrace/librdmatrace-lttng.so",
        "share/bash-completion/completions/rdmatrace",
        "share/rdmatrace/cache.sh",
        *(f"share/rdmatrace/kernel/{name}" for name in kernel),
        *(f"share/man/man{name[-1]}/{name}" for name in PAGES),
    }


def test_a_moved_installation_traces(prefix, libdir, tmp_path):
    assert_traces(prefix, libdir, tmp_path / "trace")


def test_the_installed_kernel_command_finds_its_files(prefix, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(prefix / "bin/rdmatrace-build-modules")
    assert output(link, "--version") == f"rdmatrace {VERSION}\n"
    assert "--release RELEASE" in output(link, "--help")


@pytest.mark.full
def test_the_installed_kernel_command_gives_the_checkouts_modules(prefix):
    """The folder's name has a hash of the patches and of the files that build them."""
    folder = output(prefix / "bin/rdmatrace-build-modules", "--kernel", "6.1").strip()
    assert "ib_uverbs.ko" in files_under(folder)
    assert output(ROOT / "buildlib/kernel/build-modules").strip() == folder


def test_the_packages_have_the_projects_version():
    spec = (ROOT / "redhat/rdmatrace.spec").read_text()
    assert (ROOT / "debian/changelog").read_text().startswith(f"rdmatrace ({VERSION}) ")
    assert re.search(r"^Version: +(.*)", spec, re.M)[1] == VERSION
    assert re.search(r"%changelog\n.* - (.*)-\d+\n", spec)[1] == VERSION
