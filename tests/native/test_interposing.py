# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The ways that a program reaches libibverbs, and the line that it is said to call from."""

import pytest

from harness.commands import output
from harness.paths import BUILD
from harness.sites import check_sites, compile_sites
from harness.trace import PROGRAMS, STANDIN, babeltrace, record, standin_env
from harness.verbs import assert_each_object_lives_once

LOADER = PROGRAMS / "loader"
PLUGINS = {"LD_LIBRARY_PATH": f"{STANDIN}:{BUILD / 'tests' / 'lib'}"}


def loaded(scenario, path):
    record(path / "trace", LOADER, scenario, env=PLUGINS)
    return babeltrace(path / "trace")


@pytest.mark.parametrize("lookup", ["dlsym", "dlvsym"])
def test_lookup_on_a_handle_of_the_programs_own(lookup, tmp_path):
    events = loaded(lookup, tmp_path)
    made = "device_open pd_alloc mr_alloc cq_alloc cq_arm".split()
    assert events.named(*made).kinds() == made
    assert_each_object_lives_once(events)


def test_local_plugin_that_is_closed_and_loaded_again(tmp_path):
    events = loaded("local", tmp_path)
    assert events.named("post_send", "completion").values("wr_id") == [1, 1, 2, 2]
    assert_each_object_lives_once(events)
    assert any(
        path.endswith("coverage-plugin.so") for path in events.named("module").values("path")
    )


@pytest.mark.unsanitized
def test_objects_made_out_of_sight_are_adopted(tmp_path):
    events = loaded("deepbind", tmp_path)
    adopted = events.named("device_open", "pd_alloc", "cq_alloc", "qp_create", call="adopted")
    assert sorted(adopted.kinds()) == ["cq_alloc", "device_open", "pd_alloc", "qp_create"]
    qp = events.one("qp_create", max_send_wr=8, send_cq_id=events.one("cq_alloc").cq_id)
    # Request 1 came before any call that a preload can see.
    assert events.named("post_send", qp_id=qp.qp_id).values("wr_id") == [2, 3]
    assert events.named("completion").values("wr_id") == [2, 3]
    assert events.one("qp_destroy").qp_id == qp.qp_id


@pytest.mark.parametrize(
    "command, prints",
    [
        ([LOADER, "probes"], "default ibv_get_device_list: missing, an error"),
        ([LOADER, "old-version"], "standin0 (1.0)"),
        ([PROGRAMS / "old-caller"], "standin0 (1.0)"),
        ([LOADER, "pending-error"], "libno-such-library.so: cannot open"),
        ([LOADER, "held-error"], "libno-such-library.so: cannot open"),
    ],
    ids=["probes", "old-lookup", "old-caller", "pending-error", "held-error"],
)
def test_loader_answers_as_it_does_untraced(command, prints, tmp_path):
    untraced = output(*command, env=standin_env(**PLUGINS))
    assert prints in untraced
    assert record(tmp_path / "trace", *command, env=PLUGINS).stdout == untraced


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-omit-frame-pointer"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.unsanitized
def test_call_sites_are_the_programs_lines(compiler, flags, tmp_path):
    program = compile_sites(compiler, flags, tmp_path)
    record(tmp_path / "trace", program)
    check_sites(program, tmp_path / "trace", optimised=flags != "-O0")


def test_user_is_told_of_a_static_program(tmp_path):
    program = tmp_path / "static"
    output("gcc", "-static", "-xc", "-o", program, "-", input="int main(void) { return 0; }")
    assert "statically linked" in record(tmp_path / "trace", program).stderr
