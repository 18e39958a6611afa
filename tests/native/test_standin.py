# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The stand-in libraries and the programs that run on them, untraced."""

import json
import os
import signal
import subprocess
import time

import pytest

from harness.paths import BUILD

STANDIN = BUILD / "tests/standin"
# Newer than the oldest rdma-core that the tree builds on.
NEWER = {
    "ibv_reg_mr_ex@@IBVERBS_1.15",
    "ibv_reg_buf_mr@@IBVERBS_1.17",
    "mlx5dv_reg_dmabuf_mr@@MLX5_1.25",
}


def run(command, status=0, **settings):
    program, *arguments = command.split()
    done = subprocess.run(
        [BUILD / "tests/bin" / program, *arguments],
        env=os.environ | {"LD_LIBRARY_PATH": str(STANDIN)} | settings,
        stdout=subprocess.PIPE,
        timeout=60,
    )
    assert done.returncode == status
    return json.loads(done.stdout)


def exports(library):
    table = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return {word for word in table.split() if "@" in word and "STANDIN_PRIVATE" not in word}


@pytest.mark.parametrize("name", ["ibverbs", "mlx5", "efa", "rdmacm"])
def test_symbols_have_the_real_versions(name):
    folder = subprocess.check_output(["pkg-config", "--variable=libdir", f"lib{name}"], text=True)
    ours = exports(STANDIN / f"lib{name}.so") - NEWER
    assert ours and ours <= exports(f"{folder.strip()}/lib{name}.so")


@pytest.mark.parametrize("api", ["--device standin0", "--device standin1 --extended"])
@pytest.mark.parametrize(
    "options, sends, receives, completions, size",
    [
        ("--opcode read --size 100 --sges 3", 96, 0, 96, 9600),
        ("--opcode atomic --qps 3 --chain 4 --signal-every 16", 96, 0, 6, 768),
        ("--opcode send_imm --srq --channel --batch 8 --threads 2", 192, 192, 384, 12288),
        ("--overrun 17", 97, 0, 97, 6225),
    ],
)
def test_traffic_does_as_told(api, options, sends, receives, completions, size):
    did = run(f"traffic --count 96 {api} {options}", STANDIN_CHECK_KEYS="1")
    counts = [did[key] for key in ("sends", "receives", "completions", "bytes_sent")]
    assert counts == [sends, receives, completions, size]


def test_traffic_kills_itself_with_a_request_unpolled():
    did = run("traffic --kill-after 50 --empty-polls 7", status=-signal.SIGKILL)
    assert (did["sends"], did["completions"], did["empty_polls"]) == (50, 49, 7)


@pytest.mark.parametrize("waiting", ["", "--channel"])
def test_a_delayed_completion_is_never_early(waiting):
    start = time.monotonic()
    run(f"traffic --count 5 {waiting}", STANDIN_DELAY_NS="20000000")
    assert time.monotonic() - start >= 0.1


def test_unsignaled_requests_fill_the_queue():
    facts = run("faults send-queue-full.unsignaled --warm-up 0")
    assert facts["accepted"] == facts["granted"] == 16
