# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
import pytest

from harness.guest import Guest
from harness.workloads import recorder_of_workloads


@pytest.fixture(scope="session")
def share(tmp_path_factory):
    """The folder above every tmp_path. Any guest user can pass through it."""
    folder = tmp_path_factory.getbasetemp()
    folder.chmod(0o711)
    return folder


@pytest.fixture(scope="session")
def guest(share):
    """The stock 6.1 guest, booted once. Leave it as you found it."""
    with Guest(share) as running:
        yield running


@pytest.fixture(scope="session")
def recorded(guest, tmp_path_factory):
    """A function from a workload's name to its Recording, which is made on first use."""
    return recorder_of_workloads(guest, tmp_path_factory.mktemp("workloads"))
