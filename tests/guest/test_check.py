# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`rdmatrace check` on a real kernel."""

import pytest

from harness.check import checks, lacking
from harness.guest import Guest


def check(guest, before="", wrapper="", user="root"):
    script = f"{wrapper} bash -c '{before}\nrdmatrace check --json'"
    found = checks(guest.run(script, check=False, user=user))
    # The emulated CPU's counter may or may not be trusted.
    del found["clock"]
    return found


def test_the_stock_kernel_lacks_only_the_patches(guest):
    found = check(guest)
    assert lacking(found) == {"kernel-patches"}
    assert found["port"]["found"] == "rxe0 port 1 is ACTIVE (Ethernet)"


def test_a_user_with_little_locked_memory(guest):
    found = check(guest, "ulimit -l 64", user="nobody")
    assert lacking(found) == {"kernel-patches", "ftrace", "memlock"}
    assert "64 KiB" in found["memlock"]["found"] and "limits.conf" in found["memlock"]["remedy"]
    assert "as root" in found["ftrace"]["remedy"]


def test_a_bare_container(guest):
    hide = """mount -t tmpfs -o size=1m none /dev/shm
        mount -t tmpfs none /dev/infiniband
        umount /sys/kernel/tracing"""
    found = check(guest, hide, "unshare -m")
    assert lacking(found) == {"kernel-patches", "ftrace", "shm", "device", "devices", "rdma_cm"}
    assert found["devices"]["status"] == "missing"
    assert "mount -t tracefs" in found["ftrace"]["remedy"]


@pytest.mark.full
def test_the_patched_kernel_lacks_nothing_until_its_link_goes_down(share):
    with Guest(share, patched=True) as guest:
        assert not lacking(check(guest))
        assert check(guest, user="nobody")["kernel-patches"]["status"] == "ok"
        found = check(guest, "ip link set eth0 down; sleep 1")
    assert lacking(found) == {"port", "devices"}
    assert "DOWN" in found["port"]["found"]
