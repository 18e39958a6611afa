# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Many ranks that share a host and a folder, and a relay."""

import contextlib
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.findings import report, serious
from harness.hosts import move_to_host
from harness.running import running
from harness.sandbox import TRAFFIC
from harness.trace import RDMATRACE, contents, record, record_argv, standin_env, totals
from harness.views import show, stat


def srun(path, ranks, step=0, failing=None, options=(), traffic=("--count", 10), at_once=4):
    """Each rank's result, under the variables that srun sets."""

    def run(rank):
        env = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": str(step), "SLURM_PROCID": str(rank)}
        fault = ["--overrun", 1] if rank == failing else []
        env["STANDIN_CHECK_KEYS"] = "1"
        return record(path, TRAFFIC, *traffic, *fault, options=options, env=env, check=False)

    with ThreadPoolExecutor(at_once) as pool:
        return list(pool.map(run, range(ranks)))


def statuses(results):
    return [result.returncode for result in results]


def test_ranks_share_a_folder_that_no_later_job_can_enter(tmp_path):
    path = tmp_path / "new" / "job"
    assert statuses(srun(path, 4, failing=2)) == [0] * 4
    assert sorted(p["rank"] for p in stat(path)["processes"]) == [0, 1, 2, 3]
    assert {line.command for line in show("-e", "post_send", path)} == {
        f"rank{rank}/traffic" for rank in range(4)
    }
    assert (totals(path)["sends"], totals(path)["lost_events"]) == (41, 0)
    assert report(path)["first_to_fail"].startswith("rank 2 ")

    before = contents(path)
    later = srun(path, 6, step=1)
    assert statuses(later) == [125] * 6
    assert "never overwritten" in later[0].stderr and "another job's trace" in later[5].stderr
    assert record(path, "true", check=False).returncode == 125
    assert contents(path) == before


def test_in_flight_only_the_failed_rank_leaves_anything(tmp_path):
    assert statuses(srun(tmp_path, 8, options=["--flight"], at_once=8)) == [0] * 8
    assert not os.listdir(tmp_path)
    assert statuses(srun(tmp_path, 4, step=1, failing=3, options=["--flight"])) == [0] * 4
    assert sorted(os.listdir(tmp_path)) == ["job", "rank-3"]
    assert report(tmp_path)["first_to_fail"].startswith("rank 3 ")

    before = contents(tmp_path)
    assert statuses(srun(tmp_path, 4, step=2, failing=0, options=["--flight"])) == [125] * 4
    assert contents(tmp_path) == before


@pytest.mark.full
def test_mpirun_itself(tmp_path):
    def mpirun(ranks):
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
        command = record_argv(tmp_path, ["env", f"LD_LIBRARY_PATH={stand_in}", TRAFFIC])
        return subprocess.run(launcher + command, capture_output=True, text=True, timeout=120)

    stand_in = standin_env()["LD_LIBRARY_PATH"]
    assert mpirun(3).returncode == 0
    assert sorted(p["rank"] for p in stat(tmp_path)["processes"]) == [0, 1, 2]
    (mark,) = (tmp_path / "job").iterdir()
    assert mark.name.startswith("id-")
    assert mpirun(4).returncode != 0
    assert totals(tmp_path)["sends"] == 3000


@pytest.mark.full
def test_256_ranks_are_reported_in_under_a_gigabyte(tmp_path):
    path, ranks, count = tmp_path / "job", 256, 5000
    traffic = ["--count", count, "--qps", 16, "--opcode", "send"]
    results = srun(path, ranks, failing=201, options=["--lossless"], traffic=traffic)
    assert statuses(results) == [0] * ranks
    for rank in range(ranks):
        move_to_host(path / f"rank-{rank}", rank // 8)
    command = ["time", "-qf", "%M", RDMATRACE, "report", "--json", path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    document = json.loads(result.stdout)
    assert int(result.stderr) * 1024 < 10**9
    coverage = document["coverage"]
    assert (coverage["hosts"], coverage["processes"], coverage["lost_events"]) == (32, ranks, 0)
    assert coverage["requests"] == coverage["completions"] == 2 * ranks * count + 1
    assert [(f["kind"], f["rank"]) for f in serious(document)] == [("remote-access", 201)]
    assert document["first_to_fail"].startswith("rank 201 ")


@contextlib.contextmanager
def closed_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        yield [each.getsockname()[1] for each in sockets]


@contextlib.contextmanager
def relay(folder):
    with closed_ports(3) as ports:
        argv = ["lttng-relayd", "-o", folder]
        for option, port in zip(("-C", "-D", "-L"), ports):
            argv += [option, f"tcp://127.0.0.1:{port}"]
    with running(argv, LTTNG_HOME=str(folder.parent)) as daemon:
        wait = f"until grep -qs '0100007F:{ports[1]:04X} 0*:0000 0A' /proc/net/tcp; do sleep 0.02; done"
        subprocess.run(["sh", "-c", wait], check=True, timeout=30)
        yield f"net://127.0.0.1:{ports[0]}:{ports[1]}", daemon


def test_ranks_stream_everything_to_a_relay(tmp_path):
    with relay(tmp_path / "relayed") as (url, _):
        results = srun(tmp_path / "local", 2, failing=1, options=["--relay", url])
        assert statuses(results) == [0, 0] and f"sent the events to {url}" in results[0].stderr
        assert not os.listdir(tmp_path / "local")
        counted = totals(tmp_path / "relayed")
        assert (counted["sends"], counted["completions"], counted["lost_events"]) == (21, 21, 0)
        (finding,) = serious(report(tmp_path / "relayed"))
        assert (finding["kind"], finding["rank"]) == ("remote-access", 1)

        record(tmp_path / "few", TRAFFIC, options=["--relay", f"{url}/few", "--events", "mr"])
    (relayed,) = (tmp_path / "relayed").glob("*/few")
    blind_spots = report(relayed, tmp_path / "few")["coverage"]["blind_spots"]
    assert any("were not recorded" in sentence for sentence in blind_spots)


def test_a_relay_that_dies_is_no_silent_loss(tmp_path):
    with relay(tmp_path / "relayed") as (url, daemon):
        argv = record_argv(tmp_path / "t", [TRAFFIC, "--pause-before"], ["--relay", url])
        with running(argv) as program:
            program.wait_for("paused")
            daemon.kill()
            daemon.wait()
            program.resume()
            assert program.finish()["sends"] == 1000
    assert program.returncode == 0 and "lttng-relayd broke" in program.messages
    assert "lttng-relayd broke" in " ".join(report(tmp_path / "t")["coverage"]["blind_spots"])


def test_one_line_when_no_relay_answers(tmp_path):
    with closed_ports(2) as (control, data):
        url = f"net://127.0.0.1:{control}:{data}"
        for given, words in (url, f"lttng-relayd runs at {url}"), (url[6:], "--relay takes net://"):
            result = record(tmp_path / "t", "echo", "ran", options=["--relay", given], check=False)
            assert (result.returncode, result.stdout, result.stderr.count("\n")) == (125, "", 1)
            assert words in result.stderr
    assert not os.listdir(tmp_path)
