# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A finding names its source line however the program was built, or says why it cannot."""

import http.server
import threading

import pytest

from harness.commands import output
from harness.findings import report, serious
from harness.trace import record

pytestmark = pytest.mark.unsanitized

# The QP is in RESET, so the post is refused.
SOURCE = """\
#include <rdma/rdma_verbs.h>

int main()
{
    ibv_context *context = ibv_open_device(ibv_get_device_list(nullptr)[0]);
    ibv_cq *cq = ibv_create_cq(context, 8, nullptr, nullptr, 0);
    ibv_qp_init_attr attr = {nullptr, cq, cq, nullptr, {1, 1, 1, 1, 0}, IBV_QPT_RC};
    rdma_cm_id id = {};
    ibv_send_wr wr = {}, *bad;

    id.qp = ibv_create_qp(ibv_alloc_pd(context), &attr);
    auto post = [&]() __attribute__((noinline)) {
        return POST ? 0 : 1;
    };
    return post();
}
"""
PLACE = "refused.cpp:13"
VERB, HELPER = "ibv_post_send(id.qp, &wr, &bad)", "rdma_post_sendv(&id, nullptr, nullptr, 0, 0)"


def build(folder, compiler, flags, post=VERB):
    (folder / "refused.cpp").write_text(SOURCE.replace("POST", post))
    output(compiler, *flags.split(), "-o", "refused", "refused.cpp", "-libverbs", cwd=folder)


def build_and_record(folder, *arguments):
    build(folder, *arguments)
    record(folder / "trace", folder / "refused")


def told(folder):
    """The finding's summary, and what is said of its call site."""
    document = report(folder / "trace")
    (finding,) = [found for found in serious(document) if found["kind"] == "post-refused"]
    spots = [spot for spot in document["coverage"]["blind_spots"] if "source line" in spot]
    return finding["summary"], spots


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("g++", "-O0"),
        ("g++", "-O2"),
        ("g++", "-O2 -flto"),
        ("g++", "-O2 -gsplit-dwarf"),
        ("clang++", "-O0"),
        ("clang++", "-O2"),
        ("clang++", "-O2 -gdwarf-4"),
    ],
)
def test_line_in_a_lambda(compiler, flags, tmp_path):
    build_and_record(tmp_path, compiler, f"-g {flags}")
    summary, spots = told(tmp_path)
    assert PLACE in summary and not spots


def test_line_from_a_debug_link(tmp_path):
    build_and_record(tmp_path, "g++", "-g -O2")
    output("objcopy", "--only-keep-debug", "refused", "refused.dbg", cwd=tmp_path)
    output("objcopy", "--strip-all", "--add-gnu-debuglink=refused.dbg", "refused", cwd=tmp_path)
    assert PLACE in told(tmp_path)[0]


def test_unoptimised_helper(tmp_path):
    build_and_record(tmp_path, "g++", "-g -O0", HELPER)
    summary, (spot,) = told(tmp_path)
    assert "refused.cpp" in summary and "-O1" in spot


def test_binary_built_again(tmp_path):
    build_and_record(tmp_path, "g++", "-g -O2")
    build(tmp_path, "g++", "-g -O0")
    summary, (spot,) = told(tmp_path)
    assert "refused+0x" in summary and "built again" in spot


def test_no_server_is_asked_for_missing_debug_files(tmp_path, monkeypatch):
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    build_and_record(tmp_path, "g++", "-O2")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(tmp_path / "cache"))
        summary, (spot,) = told(tmp_path)
        server.shutdown()
    assert "refused+0x" in summary and "Build with -g" in spot and not asked
