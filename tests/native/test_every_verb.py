# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every verb, by every way in, on the stand-in device."""

import pytest

from harness.findings import report
from harness.libraries import copy_as_symbolic
from harness.standin_verbs import SCENARIOS, check_trace
from harness.trace import STANDIN, babeltrace, record
from harness.verbs import EVERY_VERB

LTTNG_ONLY = pytest.param(["--lttng-only"], id="lttng-only", marks=pytest.mark.full)


def check_scenario(scenario, path, **how):
    record(path, EVERY_VERB, scenario, **how)
    check_trace(scenario, path)


@pytest.mark.parametrize("options", [pytest.param([], id="default"), LTTNG_ONLY])
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_call_is_recorded_once(scenario, options, tmp_path):
    check_scenario(scenario, tmp_path / "trace", options=options)


@pytest.mark.parametrize("scenario", ["registrations", "datagrams"])
def test_library_that_does_not_reenter_itself(scenario, tmp_path):
    copy_as_symbolic(STANDIN / "libibverbs.so.1", tmp_path)
    check_scenario(scenario, tmp_path / "trace", env={"LD_LIBRARY_PATH": f"{tmp_path}:{STANDIN}"})


def test_user_is_told_of_each_way_round_verbs(tmp_path):
    path = tmp_path / "trace"
    assert "mlx5dv_init_obj" in record(path, EVERY_VERB, "bypasses").stderr
    events = babeltrace(path)
    exposed, own_requests = events.named("qp_create").values("qp_id")
    bypasses = events.named("bypass").rows("call object_id")
    assert bypasses == [
        ("mlx5dv_init_obj", exposed),
        ("mlx5dv_init_obj", events.one("cq_alloc").cq_id),
        ("mlx5dv_devx_obj_create", events.one("device_open").dev_id),
        ("mlx5dv_create_qp", own_requests),
        ("ibv_create_srq_ex", events.one("srq_create", srq_type="TM").srq_id),
    ]
    blind_spots = report(path)["coverage"]["blind_spots"]
    assert all(any(call in spot for spot in blind_spots) for call, _ in bypasses)
