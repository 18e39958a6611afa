# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The test guest itself: buildlib/run-guest and the harness around it."""

import random
import subprocess

import pytest

from harness.guest import Guest, GuestError, ScriptFailed, ScriptTimedOut, two_guests
from harness.paths import RUN_GUEST
from harness.scripts import RPING, WAIT_FOR_LISTENER, rping


def run_guest(*args, **keywords):
    keywords.setdefault("input", b"")
    return subprocess.run([RUN_GUEST, *args], capture_output=True, timeout=900, **keywords)


def test_streams_status_arguments_and_folder_pass_through(tmp_path):
    folder = tmp_path / "it's a, folder"
    folder.mkdir()
    data = random.Random(1).randbytes(1 << 20)
    word = "a 'b'\n$c"
    script = 'cat; printf %s "$1" >/dev/stderr; pwd >here; sleep 1000 & exit 42'
    result = run_guest("--share", ".", "--", "sh", "-c", script, "sh", word, input=data, cwd=folder)
    assert (result.returncode, result.stderr) == (42, word.encode())
    assert result.stdout == data
    assert (folder / "here").read_text() == f"{folder}\n"


@pytest.mark.parametrize(
    "args, message",
    [
        ([], "no command given"),
        (["--kernel", "5.4", "true"], "choose 6.1 or 6.12"),
        (["--share", "/no/such", "true"], "no such folder"),
        (["--timeout", "soon", "true"], "--timeout takes a whole number"),
        (["--host"], "--host takes a whole number"),
        (["--console"], "the last option needs a value"),
        (["--connect", "1", "true"], "nothing listens on 127.0.0.1:1"),
        (["--what", "true"], "unknown option --what"),
    ],
)
def test_bad_usage_gets_one_line(args, message):
    result = run_guest(*args, text=True, input="")
    assert result.returncode == 125
    assert message in result.stderr and result.stderr.count("\n") == 1


def test_timeout_stops_the_guest():
    assert run_guest("--timeout", "1", "--", "sleep", "1000").returncode == 124


def test_guest_stops_when_its_reader_does():
    pipeline = '"$0" --timeout 300 -- yes </dev/null | head -n 1; echo "${PIPESTATUS[0]}"'
    assert subprocess.check_output(["bash", "-c", pipeline, RUN_GUEST], text=True) == "y\n141\n"


@pytest.mark.parametrize("user", ["root", "nobody"])
def test_user_has_rdma_the_checkout_and_scratch_space(guest, user):
    script = f"""set -e
        id -un
        {RUN_GUEST} --help >/dev/null
        touch /tmp/{user} /dev/shm/{user} ~/file
        rm /tmp/{user} /dev/shm/{user}
        {rping(guest.address)}
        {rping(guest.address6)}"""
    assert guest.run(script, cwd="/", user=user).stdout == f"{user}\n"


def test_host_files_are_read_only(guest):
    with pytest.raises(ScriptFailed, match="Read-only file system"):
        guest.run("touch /run/file /var/run/file /usr/file")


def test_each_side_sees_the_others_writes(guest, tmp_path):
    file = tmp_path / "file"
    assert guest.run("test -e file", cwd=tmp_path, check=False).returncode == 1
    for text in "a long first version\n", "a second\n":
        file.write_text(text)
        assert guest.run("cat file; echo more >>file", cwd=tmp_path).stdout == text
        assert file.read_text() == text + "more\n"


def test_timeout_kills_what_the_script_started(guest, tmp_path):
    guest.run("setsid sleep 1000 & echo $! >kept", cwd=tmp_path)
    with pytest.raises(ScriptTimedOut):
        guest.run("setsid sleep 1000 & echo $! >left; wait", cwd=tmp_path, timeout=3)
    guest.run("kill $(cat kept) && ! grep -s sleep /proc/$(cat left)/cmdline", cwd=tmp_path)


@pytest.mark.full
def test_crashed_guest_is_reported_and_replaced(share):
    with Guest(share, kernel="6.12") as guest:
        with pytest.raises(GuestError, match="Kernel panic"):
            guest.run("echo c >/proc/sysrq-trigger")
        assert guest.run(f"{rping(guest.address)}\nuname -r").stdout.startswith("6.12.")


@pytest.mark.full
def test_two_guests_reach_each_other(share):
    with two_guests(share, clock_offset=86400) as (first, second):
        first.run(f"{RPING} -s -a {first.address} -C 3 &\n{WAIT_FOR_LISTENER}")
        second.run(f"{RPING} -c -a {first.address} -C 3 -V")
        (name1, now1), (name2, now2) = (
            guest.run("hostname; date +%s").stdout.split() for guest in (first, second)
        )
    assert (name1, name2) == ("guest1", "guest2")
    assert round((int(now2) - int(now1)) / 3600) == 24
