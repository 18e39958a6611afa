# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Real programs that work on Soft-RoCE, and their traces.

    @pytest.mark.parametrize("name", every_workload())
    def test_something(recorded, name):
        recorded(name).path

The `recorded` fixture records each workload once a run, both its ends in one trace.
"""

import functools
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.scripts import WAIT_FOR_LISTENER, rping
from harness.trace import PROGRAMS, babeltrace

ADDRESS = "192.0.2.1"
ADDRESS6 = "2001:db8::1"
# How many messages each program is told to send, and of how many bytes.
COUNT = 24
SIZE = 200


def wait_for_port(port):
    return f"until grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp{{,6}}; do sleep 0.05; done"


def pair(server, client, wait=WAIT_FOR_LISTENER):
    return f"{server} &\n{wait}\n{client} && wait $!"


def pingpong(transport, options=""):
    command = f"ibv_{transport}_pingpong -d rxe0 -g 1 -n {COUNT} -s {SIZE} {options}"
    return pair(command, f"{command} {ADDRESS}", wait_for_port(18515))


def perftest(program, options=f"-s {SIZE}"):
    command = f"{program} -d rxe0 -F -n {COUNT} {options}"
    wait = WAIT_FOR_LISTENER if "-R" in options else wait_for_port(18515)
    return pair(command, f"{command} {ADDRESS}", wait)


def cm_example(program, options=""):
    command = f"{program} -C {COUNT} -S {SIZE} {options}"
    return pair(f"{command} -b {ADDRESS}", f"{command} -s {ADDRESS}")


_MCKEY = f"mckey -m 239.1.2.3 -b {ADDRESS} -C {COUNT} -S {SIZE}"
_FABRIC = f"fi_pingpong -p verbs -e msg -I {COUNT} -S {SIZE}"
_FIO = f"fio --name=rdma --ioengine=rdma --port=8998 --bs=4k --size={4 * COUNT}k --thread"
_UCX = f"ucx_perftest -t am_lat -x rc_verbs -d rxe0:1 -n {COUNT} -w 0"
MPIRUN = """FI_PROVIDER='verbs;ofi_rxm' FI_OFI_RXM_USE_SRX=0 FI_VERBS_INLINE_SIZE=64 \\
    FI_UNIVERSE_SIZE=4 FI_OFI_RXM_MSG_RX_SIZE=64 FI_OFI_RXM_MSG_TX_SIZE=64 \\
    mpirun --allow-run-as-root --oversubscribe -n 2 --mca pml cm --mca mtl ofi --mca btl self \\
    --mca osc ^ucx --mca mtl_ofi_provider_include 'verbs;ofi_rxm'"""
MPI_PROGRAM = f"NPopenmpi -n {COUNT} -l {SIZE} -u {SIZE} -p 0 -o /dev/null"

QUICK = {
    "rping": rping(ADDRESS),
    "rc_pingpong": pingpong("rc"),
    "rc_pingpong-events": pingpong("rc", "-e"),
    "ib_write_bw": perftest("ib_write_bw"),
    "udaddy": cm_example("udaddy"),
    "rdma_server": pair("rdma_server", f"rdma_client -s {ADDRESS}"),
    "mads": str(PROGRAMS / "mads"),
}

# These run only with --full.
SLOW = {
    "rping-ipv6": rping(ADDRESS6),
    "rping-own-qp": rping(ADDRESS, options="-q"),
    "ucmatose": cm_example("ucmatose", "-c 2 -t 32 -m"),
    # The sender waits three seconds after it joins.
    "mckey": pair(_MCKEY, f"{_MCKEY} -s", wait=":"),
    "rstream": pair(
        f"rstream -C {COUNT} -S {SIZE} -I 1", f"rstream -C {COUNT} -S {SIZE} -I 1 -s {ADDRESS}"
    ),
    # Its server never ends.
    "cmtime": f"cmtime -b {ADDRESS} -c 5 &\n{WAIT_FOR_LISTENER}\ncmtime -s {ADDRESS} -c 5 && kill $!",
    "rc_pingpong-extended": pingpong("rc", "-N"),
    "uc_pingpong": pingpong("uc"),
    "ud_pingpong": pingpong("ud"),
    # With more QPs it may send more than it was told to.
    "srq_pingpong": pingpong("srq", "-q 1"),
    "ib_send_bw": perftest("ib_send_bw"),
    "ib_send_bw-cm": perftest("ib_send_bw", f"-s {SIZE} -R"),
    "ib_send_bw-events": perftest("ib_send_bw", f"-s {SIZE} -e"),
    "ib_write_bw-chains": perftest("ib_write_bw", f"-s {SIZE} -l 8 -Q 8"),
    "ib_read_lat": perftest("ib_read_lat"),
    "ib_atomic_bw": perftest("ib_atomic_bw", ""),
    "qperf": pair(
        "qperf",
        f"qperf {ADDRESS} -cm1 -n {COUNT} -m {SIZE} -t 1 -vvs rc_bw quit",
        wait_for_port(19765),
    ),
    "fi_pingpong": pair(_FABRIC, f"{_FABRIC} {ADDRESS}", wait_for_port(47592)),
    "fio": pair(f"{_FIO} --rw=read", f"{_FIO} --rw=write --hostname={ADDRESS} --verb=write"),
    "ucx_perftest": pair(_UCX, f"{_UCX} {ADDRESS}", wait_for_port(13337)),
    "openmpi": f"{MPIRUN} {MPI_PROGRAM}",
}

WORKLOADS = QUICK | SLOW


def workload(name, *values):
    """A pytest parameter, which is marked `full` if the workload is slow."""
    return pytest.param(name, *values, id=name, marks=[pytest.mark.full] * (name in SLOW))


def every_workload():
    return [workload(name) for name in WORKLOADS]


@dataclass
class Recording:
    """A trace, what its programs printed, and what `record` said."""

    path: Path
    stdout: str
    stderr: str

    @functools.cached_property
    def events(self):
        return babeltrace(self.path)


def record_in(guest, path, script, options="", timeout=120):
    """Record a bash script in the guest."""
    command = f"rdmatrace record -o {shlex.quote(str(path))} {options} -- bash -c"
    result = guest.run(f"{command} {shlex.quote(script)}", timeout=timeout)
    return Recording(path, result.stdout, result.stderr)


def recorder_of_workloads(guest, folder):
    @functools.cache
    def recorded(name):
        return record_in(guest, folder / name, WORKLOADS[name])

    return recorded
