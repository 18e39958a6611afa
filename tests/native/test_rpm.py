# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The RPM packages of HEAD, built with Debian's rpm, whose database knows no dependency."""

import pytest

from harness.commands import output
from harness.paths import ROOT
from harness.shipping import VERSION, assert_traces, files_under

pytestmark = pytest.mark.full

# What Fedora's flags do to generated code, which Debian's rpm does not ask for.
CFLAGS = (
    "-O2 -g -flto=auto -ffat-lto-objects -fexceptions -D_FORTIFY_SOURCE=3 -fcf-protection"
    " -fstack-protector-strong -fstack-clash-protection -fno-omit-frame-pointer"
)
LDFLAGS = "-Wl,-z,relro -Wl,-z,now -Wl,--as-needed"


def rpm(top, program, *arguments):
    return output(program, "--define", f"_topdir {top}", "--dbpath", top / "database", *arguments)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rpm")
    tarball = folder / f"rdmatrace-{VERSION}.tar.gz"
    output("git", "-C", ROOT, "archive", f"--prefix=rdmatrace-{VERSION}/", "-o", tarball, "HEAD")
    flags = "--define", f"optflags {CFLAGS}", "--define", f"build_ldflags {LDFLAGS}"
    rpm(folder, "rpmbuild", "-ta", "--nodeps", *flags, tarball)
    return folder


def packages(top, name="*"):
    return sorted(top.glob(f"RPMS/*/{name}-{VERSION}-*.rpm"))


def test_rpmlint_has_nothing_to_say(top):
    policy = ROOT / "redhat/rpmlint.toml"
    said = output("rpmlint", "--strict", "--config", policy, *packages(top), *top.glob("SRPMS/*"))
    assert "0 errors, 0 warnings" in said


def test_the_library_needs_little_and_stands_in_for_nothing(top):
    (library,) = packages(top, "librdmatrace")
    needs = {line.split("(")[0] for line in rpm(top, "rpm", "-qp", "--requires", library).splitlines()}
    others = {name for name in needs if not name.startswith(("liblttng-ust", "ld-linux", "libgcc_s"))}
    assert others == {"libc.so.6", "rpmlib", "rtld"}
    assert ".so" not in rpm(top, "rpm", "-qp", "--provides", library)


def test_installed_in_a_scratch_root_they_trace(top, tmp_path):
    root = tmp_path / "root"
    # rpm enters the root, which a user may do only in a namespace of their own.
    in_root = "unshare", "--map-root-user", "rpm", "--root", root, "--dbpath", "/database", "--nodeps"
    output(*in_root, "--install", *packages(top))
    assert len(list(root.glob("usr/share/rdmatrace/kernel/*.patch"))) > 1
    assert (root / "usr/share/man/man1/rdmatrace.1.gz").exists()
    assert_traces(root / "usr", "lib64", tmp_path / "trace")
    output(*in_root, "--erase", *output(*in_root[:-1], "--query", "--all").split())
    assert files_under(root / "usr") == set()
