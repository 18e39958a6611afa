# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What takes a second user, true privilege, or the real libibverbs and kernel."""

import pytest

from harness.labels import Labels, summary
from harness.sandbox import HAZARDS
from harness.trace import PRELOAD, STANDIN, totals


@pytest.mark.parametrize("after_first_call, labels", [(1, [1, 3, 2]), (0, [3, 2])])
def test_dropping_privileges(guest, tmp_path, after_first_call, labels):
    command = f"rdmatrace record -o trace -- {HAZARDS} drop-privileges {after_first_call}"
    # Soft-RoCE posts by write(), which the kernel refuses once a process's credentials change.
    result = guest.run(f"LD_LIBRARY_PATH={STANDIN} {command}", cwd=tmp_path)
    found = Labels(tmp_path / "trace")
    assert found.writes == found.registrations == labels
    assert summary(result.stderr) == (found.events, 2, 0)


def test_another_user_can_neither_reach_a_run_nor_stray_into_it(guest, tmp_path):
    script = f"""
        set -e
        mkfifo /tmp/hazard-in /tmp/hazard-out
        rdmatrace record -o /tmp/hazard -- {HAZARDS} in-spells 1 </tmp/hazard-in >/tmp/hazard-out &
        exec 3>/tmp/hazard-in 4</tmp/hazard-out
        read -r <&4
        pid=$(pgrep -nx hazards)
        other="setpriv --reuid nobody --regid nogroup --clear-groups"
        grep -c memfd:rdmatrace /proc/$pid/maps >maps
        $other find /tmp/hazard /run/rdmatrace /dev/shm /proc/$pid/map_files /proc/$pid/mem \\
            /run/lttng/client-lttng-sessiond '(' -readable -o -writable ')' 2>/dev/null || :
        $other env LD_PRELOAD={PRELOAD} {HAZARDS} once 99
        exec 3>&-
        wait $!
        cp -r /tmp/hazard trace
        rm -r /tmp/hazard /tmp/hazard-in /tmp/hazard-out
    """
    result = guest.run(script, cwd=tmp_path)
    reached = [path for path in result.stdout.split() if "lttng-ust-wait" not in path]
    assert reached == ["/dev/shm"] and int((tmp_path / "maps").read_text()) > 0
    labels = Labels(tmp_path / "trace")
    assert labels.writes == [1] and labels.registrations == [2]


@pytest.mark.parametrize("group, is_shared", [("tracing", True), ("root", False)])
def test_a_member_of_group_tracing_beside_roots_daemon(guest, tmp_path, group, is_shared):
    """The member uses a daemon that admits the group, and starts its own beside one that does not."""
    script = f"""
        set -e
        lttng-sessiond --no-kernel --group {group} --daemonize
        daemon=$(cat /run/lttng/lttng-sessiond.pid)
        trap 'kill $daemon; tail --pid $daemon -s 0.1 -f /dev/null; rm -rf /tmp/member' EXIT
        install -d -o nobody /tmp/member
        member="setpriv --reuid nobody --regid nogroup --groups tracing env HOME=/tmp/member"
        coproc $member rdmatrace record -o /tmp/member/trace -- {HAZARDS} in-spells 1
        recorder=$! input=${{COPROC[1]}}
        read -r <&${{COPROC[0]}}
        lttng list >during
        pgrep -cxu nobody lttng-sessiond >own-daemons || :
        exec {{input}}>&-
        wait $recorder
        lttng --no-sessiond list >after
        find /tmp/member/trace ! -user nobody -o -perm /077
        cp -r /tmp/member/trace trace
    """
    result = guest.run(script, cwd=tmp_path)
    assert not result.stdout
    assert ("rdmatrace-" in (tmp_path / "during").read_text()) == is_shared
    assert int((tmp_path / "own-daemons").read_text()) == (not is_shared)
    assert "rdmatrace-" not in (tmp_path / "after").read_text()
    labels = Labels(tmp_path / "trace")
    assert labels.writes == [1] and Labels(tmp_path / "trace/lttng").registrations == [2]
    assert summary(result.stderr) == (labels.events, 1, 0)


@pytest.mark.parametrize(
    "hazard, sends", [("cancel-blocked", 3), ("freed-by-poller 200", 200), ("spawn", 6)]
)
def test_on_the_real_library(guest, tmp_path, hazard, sends):
    guest.run(f"rdmatrace record -o trace -- {HAZARDS} {hazard}", cwd=tmp_path)
    found = totals(tmp_path / "trace")
    assert (found["sends"], found["completions"], found["lost_events"]) == (sends, sends, 0)


@pytest.mark.parametrize("after_first_call", [0, 1])
def test_mlockall_does_not_fill_the_reservation(guest, tmp_path, after_first_call):
    script = f"""
        coproc rdmatrace record -o trace -- {HAZARDS} mlockall {after_first_call}
        read -r <&${{COPROC[0]}}
        awk '/memfd:rdmatrace/ {{ ours = 1 }} /^Rss:/ && ours {{ sum += $2; ours = 0 }}
            END {{ print sum }}' /proc/$(pgrep -nx hazards)/smaps
        echo >&${{COPROC[1]}}
        wait $!
    """
    assert 0 < int(guest.run(script, cwd=tmp_path).stdout) < 8192
    assert Labels(tmp_path / "trace").writes[-1] == 2
