# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Documentation/recipes.md, run from its own text."""

import re
import shlex

import pytest

from harness.paths import BIN, ROOT
from harness.scripts import WAIT_FOR_LISTENER, rping
from harness.shipping import section
from harness.trace import babeltrace, totals
from harness.workloads import ADDRESS, COUNT, MPIRUN, MPI_PROGRAM, WORKLOADS

pytestmark = pytest.mark.full


def blocks(title):
    text = section(ROOT / "Documentation/recipes.md", title)
    return re.findall(r"^```\w+\n(.*?)^```", text, re.S | re.M)


def your_program(folder, script):
    path = folder / "your-program"
    path.write_text(f"#!/bin/bash\n{script}\n")
    path.chmod(0o755)
    return path


def test_mpi(guest, tmp_path):
    your_program(tmp_path, f"exec {MPI_PROGRAM}")
    # The launcher, with the settings that Soft-RoCE needs.
    launcher = MPIRUN.replace("mpirun", "command mpirun").replace(" -n 2 ", " ")
    (recipe,) = blocks("MPI")
    result = guest.run(f'set -e; mpirun() {{ {launcher} "$@"; }}\n{recipe}', tmp_path, timeout=240)
    assert "2 processes" in result.stdout
    for rank in 0, 1:
        assert totals(tmp_path / f"job/rank-{rank}")["sends"] >= COUNT


def test_ucx(guest, tmp_path):
    your_program(tmp_path, WORKLOADS["ucx_perftest"])
    (recipe,) = blocks("UCX")
    assert "ucx_perftest" in guest.run(f"set -e\n{recipe}", tmp_path, timeout=120).stdout
    sends = babeltrace(tmp_path / "ucx").named("post_send")
    signaled = [send for send in sends if send.send_flags & 2]
    assert len(sends) >= 2 * COUNT and len(signaled) < len(sends) / 2


def test_the_command_in_a_container(guest, tmp_path):
    your_program(tmp_path, rping(ADDRESS))
    (recipe,) = blocks("Containers")
    command = recipe.split("IMAGE \\\n")[1].replace("/out/", f"{tmp_path}/")
    inside = f"mount -t tmpfs -o size=64M shm /dev/shm; mount -t tmpfs run /run; exec {command}"
    guest.run(f"unshare --mount-proc --pid --ipc --fork sh -ec {shlex.quote(inside)}", tmp_path)
    events = babeltrace(tmp_path / "trace")
    assert len(events.named("post_send", opcode="RDMA_READ")) == 3
    assert len(events.named("cm_event_handler", event="ESTABLISHED")) == 2


def test_a_systemd_service(guest, tmp_path):
    program = your_program(tmp_path, f"exec rping -s -a {ADDRESS}")
    drop_in, snapshot = blocks("A systemd service")
    units = tmp_path / "systemd/user"
    (units / "your.service.d").mkdir(parents=True)
    (units / "your.service").write_text(f"[Service]\nExecSearchPath={BIN}:/usr/bin\nExecStart={program}\n")
    (units / "your.service.d/override.conf").write_text(drop_in.replace("/path/to", str(tmp_path)))
    (units / "basic.target").write_text("[Unit]\n")
    script = f"""mount -t tmpfs run /run
        mkdir -p /run/systemd/system /run/user
        export XDG_RUNTIME_DIR=/run/user XDG_CONFIG_HOME={tmp_path} XDG_STATE_HOME={tmp_path}
        /lib/systemd/systemd --user --unit basic.target &
        until systemctl --user start basic.target 2>/dev/null; do sleep 0.2; done
        for run in first second; do
            systemctl --user start your.service
            {WAIT_FOR_LISTENER}
            [ $run = second ] || {snapshot.strip().replace("/var", str(tmp_path))}
            systemctl --user stop your.service
            systemctl --user show --property Result --value your.service
        done"""
    result = guest.run(f"unshare --mount-proc --pid --fork bash -ec {shlex.quote(script)}", timeout=120)
    saved, *results = result.stdout.split()
    traces = list((tmp_path / "log/rdmatrace").iterdir())
    assert results == ["success"] * 2 and len(traces) == 2 and saved in map(str, traces)
    for trace in traces:
        assert len(babeltrace(trace).named("cm_listen")) == 1
