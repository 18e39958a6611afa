# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""`rdmatrace top`, in a terminal and in a log, against traffic of known counts."""

import contextlib
import re
import shlex
import subprocess
import time

import pytest

from harness.running import running
from harness.sandbox import TRAFFIC
from harness.trace import RDMATRACE, rdmatrace, record_argv

HEADINGS = "NAME SEND RECV BYTES COMP EMPTY LAT MAX DEPTH ERR".split()
PATIENCE = 30


def until(look, is_right):
    """Counters trail the program by a pass of the recorder, and the screen by an interval."""
    deadline = time.monotonic() + PATIENCE
    while not is_right(seen := look()):
        assert time.monotonic() < deadline, f"still {seen}"
        time.sleep(0.03)
    return seen


def parse_rows(text):
    rows, headings = [], []
    for line in text.splitlines():
        cells = re.sub(r"(?<=\d) (?=[num]?s\b)", "", line.lstrip("#")).split()
        if cells[:1] == ["PID"]:
            headings = cells
        elif headings and len(cells) == len(headings) and cells[0].isdigit():
            values = (int(cell) if cell.isdigit() else cell for cell in cells)
            rows.append(dict(zip(headings, values)))
    return rows


def column(rows, heading, prefix=""):
    return [row[heading] for row in rows if row["NAME"].startswith(prefix)]


class Terminal:
    def __init__(self, folder):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", folder / "tmux"]

    def tmux(self, *arguments):
        return subprocess.check_output([*self._tmux, *map(str, arguments)], text=True)

    def start(self, *arguments):
        top = shlex.join(map(str, [RDMATRACE, "top", "-d", 0.1, *arguments]))
        self.tmux("new", "-d", "-x", 80, "-y", 24, "sh", "-c", f'{top}; echo "status $?"; read x')

    def text(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, words):
        return until(self.text, lambda text: words in text)

    def rows_when(self, is_right):
        return until(lambda: parse_rows(self.text()), lambda rows: rows and is_right(rows))

    def press(self, *keys):
        self.tmux("send-keys", *keys)


@pytest.fixture
def terminal(tmp_path_factory):
    terminal = Terminal(tmp_path_factory.mktemp("t"))
    yield terminal
    terminal.tmux("kill-server")


@contextlib.contextmanager
def paused(path, *arguments, program=TRAFFIC, options=(), **env):
    with running(record_argv(path, [program, *arguments], options), **env) as process:
        process.wait_for("paused")
        yield process
        process.stdin.close()
        process.finish()


def logged(*arguments):
    result = rdmatrace("top", "-n", 1, *arguments)
    assert result.returncode == 0, result.stderr
    return parse_rows(result.stdout)


@pytest.mark.parametrize("api", [[], ["--extended"]], ids=["classic", "extended"])
def test_the_screen_has_the_programs_own_counts(terminal, tmp_path, api):
    traffic = "--opcode send --count 600 --size 50 --threads 3 --qps 2 --chain 4 --signal-every 5"
    traffic += " --empty-polls 77 --pause-after"
    with paused(tmp_path / "t", *traffic.split(), *api) as program:
        terminal.start(tmp_path)
        terminal.shows("rates per second")
        terminal.press("t")
        rows = terminal.rows_when(lambda rows: rows[0]["COMP"] == 3 * (600 + 120))
        assert "totals since the start; events lost: 0" in terminal.text()
        program.resume()
        told = program.finish()
    process = rows[0]
    assert list(process) == ["PID", *HEADINGS]
    assert [process[name] for name in "PID NAME SEND RECV BYTES COMP EMPTY DEPTH ERR".split()] == [
        told["pid"], "traffic", told["sends"], told["receives"], told["bytes_sent"],
        told["completions"], told["empty_polls"], 0, 0,
    ]
    assert column(rows, "SEND", "qp:") == [300] * 6 + [0] * 6
    assert column(rows, "RECV", "qp:") == [0] * 6 + [300] * 6
    assert column(rows, "COMP", "qp:") == [60] * 6 + [300] * 6
    assert column(rows, "COMP", "cq:") == [720] * 3
    assert column(rows, "EMPTY", "cq:") == [77] * 3
    assert "no recording is running any more" in terminal.shows("status 0")


def test_keys_sort_the_ranks_of_one_folder(terminal, tmp_path):
    def rank(number, count, size):
        traffic = ["--count", count, "--size", size, "--qps", 6, "--pause-after"]
        return paused(tmp_path / "t", *traffic, SLURM_PROCID=str(number))

    def order_becomes(*ranks):
        terminal.rows_when(lambda rows: tuple(column(rows, "RANK")) == ranks)

    with rank(0, 20, 10), rank(1, 30, 100), rank(2, 10, 1000), paused(tmp_path / "t2", "--pause-after"):
        terminal.start("--totals", tmp_path / "t")
        assert "3 recordings" in terminal.shows("1-20/42")
        terminal.press("NPage", "Down")
        terminal.shows("22-41/42")
        terminal.press("v")
        order_becomes(1, 0, 2)
        terminal.press(">", ">")
        order_becomes(2, 1, 0)
        terminal.press("<", "<", "r")
        order_becomes(2, 0, 1)
        terminal.tmux("resize-window", "-x", 10, "-y", 2)
        terminal.tmux("resize-window", "-x", 100, "-y", 30)
        terminal.press("r", "<")
        order_becomes(0, 1, 2)
        terminal.press("q")
        terminal.shows("status 0")
        by_bytes = logged("-t", "--rows", "process", "--sort", "bytes", tmp_path / "t")
        assert column(by_bytes, "BYTES") == [10000, 3000, 200]
        assert column(logged("-tr", "--rows", "cq", "-s", "comp", tmp_path / "t"), "COMP") == [10, 20, 30]


def test_a_programs_name_stays_text(terminal, tmp_path):
    program = tmp_path / "\x1b[2J a\n\udcff"
    program.symlink_to(TRAFFIC)
    with paused(tmp_path / "t", "--pause-after", program=program):
        terminal.start(tmp_path)
        terminal.shows(r" \x1b[2J a")
        assert logged(tmp_path)[0]["NAME"] == r"\x1b[2J\x20a\x0a\xff"


def test_errors_and_latency(tmp_path):
    traffic = ["--count", 5, "--overrun", 1, "--pause-after"]
    with paused(tmp_path / "t", *traffic, STANDIN_CHECK_KEYS="1", STANDIN_DELAY_NS="2000000"):
        process, qp, idle, cq = until(lambda: logged("-t", tmp_path), lambda rows: rows[0]["ERR"])
    assert [row["ERR"] for row in (process, qp, idle, cq)] == [1, 1, 0, 1]
    assert (qp["SEND"], qp["COMP"], idle["LAT"]) == (6, 6, "-")
    assert 1990000 <= qp["LAT"] == process["LAT"] <= qp["MAX"]


def test_depth_and_spinning_of_a_program_that_waits(tmp_path):
    traffic = [TRAFFIC, "--threads", 2, "--chain", 7, "--pause-before"]
    with running(record_argv(tmp_path / "t", traffic), STANDIN_DELAY_NS=str(10**12)) as program:
        program.wait_for("paused")
        program.resume()
        rows = until(lambda: logged("-t", tmp_path), lambda rows: rows and rows[0]["DEPTH"] == 14)
        assert column(rows, "DEPTH", "qp:") == [7, 7, 0, 0]
        until(lambda: logged("-t", tmp_path)[0], lambda row: row["EMPTY"] > rows[0]["EMPTY"])
        program.terminate()
        program.finish()


def test_a_log_has_rates_and_ends_with_the_recording(tmp_path):
    with paused(tmp_path / "t", "--count", 3000, "--rate", 2000, "--pause-before", "--pause-after") as program:
        with running([RDMATRACE, "top", "-d", 0.2, "--rows", "process", tmp_path]) as top:
            log = top.stdout.readline()
            program.resume()
            program.wait_for("paused")
            while not re.search(r"traffic +[1-9].*traffic +0 ", log, re.DOTALL) or (
                abs(sends_in(log) - 3000) > 30 and log.count("PID") < PATIENCE / 0.2
            ):
                log += top.stdout.readline()
            program.resume()
            assert top.wait(PATIENCE) == 0
    assert abs(sends_in(log) - 3000) <= 30 and "\x1b" not in log


def sends_in(log):
    """Each rate times the span that it was taken over, which has three figures."""
    spans = re.findall(r"over ([\d.]+) (m?)s", log)
    rates = column(parse_rows(log), "SEND")
    return sum(float(r) * float(span) / (1000 if m else 1) for r, (span, m) in zip(rates, spans))


def test_it_says_why_there_is_nothing_to_show(tmp_path):
    def refusal(*arguments):
        result = rdmatrace("top", *arguments)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
        return result.stderr

    assert "no recording of yours is running in" in refusal(tmp_path)
    assert "cannot find" in refusal(tmp_path / "absent")
    assert "one of send, recv" in refusal("--sort", "speed")
    assert "--interval takes" in refusal("-d", 0)
    with paused(tmp_path / "t", "--pause-after", options=["--lttng-only"]):
        assert "--lttng-only, --relay or --pid has no counters" in refusal(tmp_path)
        with paused(tmp_path / "u", "--pause-after", options=["--flight"]):
            log = rdmatrace("top", "-n", 2, "-d", 0.05, tmp_path).stdout
    assert log.count("No counters from 1: with --lttng-only") == log.count(" qp:") // 2 == 2


def test_every_recording_is_under_the_root_folder(box):
    script = f"{TRAFFIC} --count 3 >&2; {RDMATRACE} top -n 1 / && {RDMATRACE} snapshot /"
    # Recorders are found by their sockets, so a network namespace hides the machine's others.
    result = box.run("unshare", "--net", *record_argv(box.trace, ["sh", "-c", script], ["--flight"]))
    table, saved = result.stdout.split("\n\n")
    assert str(box.trace) in table and saved == f"{box.trace}\n"
