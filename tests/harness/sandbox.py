# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A machine of a test's own, as LTTng sees one: private /run, /dev/shm and daemons.

It is a user and mount namespace, so a test can be root or an ordinary user in it, whoever runs
the suite, and can fill disks and kill daemons without touching anyone else's.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness.trace import PRELOAD, PROGRAMS, record_argv, standin_env

HAZARDS = PROGRAMS / "hazards"
TRAFFIC = PROGRAMS / "traffic"
CLOCKSOURCE = "/sys/devices/system/clocksource/clocksource0/current_clocksource"
TIMEOUT = 90


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


class Running(subprocess.Popen):
    """A command whose program says "paused" and waits for a line."""

    def until_paused(self):
        assert self.stdout.readline() == "paused\n", self.stderr.read()
        return self

    def resume(self):
        self.stdin.write("\n")
        self.stdin.flush()
        return self

    def finish(self, status=0):
        """Ends its input, and waits for all who hold its output."""
        out, err = self.communicate(timeout=TIMEOUT)
        assert status is None or self.returncode == status, err
        assert "Sanitizer" not in err and "runtime error" not in err, err
        return subprocess.CompletedProcess(self.args, self.returncode, out, err)


class Sandbox:
    def __init__(self, folder):
        self.folder = folder
        self.trace = folder / "trace"
        self.root = True
        script = "mount -t tmpfs run /run && mount -t tmpfs shm /dev/shm && echo paused && read _"
        self._holder = self._spawn(["unshare", "-Urm", "sh", "-c", script]).until_paused()
        self._namespace = os.readlink(f"/proc/{self._holder.pid}/ns/mnt")
        # The user's state folder is in the real /tmp, so no two sandboxes may share a number.
        self.uid = 10_000_000 + self._holder.pid
        self._user_state = Path(f"/tmp/rdmatrace-{self.uid}")

    def close(self):
        while pids := self.processes():
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self._holder.communicate()
        shutil.rmtree(self._user_state, ignore_errors=True)

    def _spawn(self, argv, env=None, **arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = standin_env(HOME=str(self.folder), **env or {})
        env.pop("LTTNG_HOME", None)
        return Running(list(map(str, argv)), env=env, text=True, **pipes | arguments)

    def start(self, *command, env=None, root=None, **arguments):
        """The command keeps the pid that this returns. `env` reaches the command alone."""
        argv = ["nsenter", "-t", self._holder.pid, "-U", "-m", "--preserve-credentials"]
        if not (self.root if root is None else root):
            argv += ["unshare", f"--map-user={self.uid}", f"--map-group={self.uid}"]
        argv += ["env", "-C", self.folder, *(f"{k}={v}" for k, v in (env or {}).items())]
        return self._spawn([*argv, *command], **arguments)

    def run(self, *command, status=0, **arguments):
        return self.start(*command, **arguments).finish(status)

    def shell(self, script):
        return self.run("sh", "-ec", script, root=True).stdout

    def start_record(self, *command, options=(), output=None, **arguments):
        return self.start(*record_argv(output or self.trace, command, options), **arguments)

    def record(self, *command, status=0, **arguments):
        return self.start_record(*command, **arguments).finish(status)

    def preloaded(self, *command, env=None, **arguments):
        return self.run(*command, env={"LD_PRELOAD": PRELOAD, **(env or {})}, **arguments)

    def start_daemon(self):
        self.shell("lttng-sessiond --no-kernel --group root --daemonize")

    @contextlib.contextmanager
    def session(self, events="'rdma_*'", channel=""):
        """A hand-made LTTng session, on a daemon that is left running."""
        self.start_daemon()
        self.shell(
            f"lttng create mine -o {self.trace}\n"
            f"lttng enable-channel -u mine {channel or '--subbuf-size 4M'}\n"
            f"lttng enable-event -u -c mine {events}\nlttng start"
        )
        yield
        self.shell("lttng destroy")

    def shrink_shm(self, size):
        """An empty /dev/shm of this size, which also makes LTTng's buffers small."""
        self.shell(f"mount -t tmpfs -o size={size} shm /dev/shm")

    def pretend(self, path, text):
        """Makes a file of /sys read as `text`."""
        self.shell(f"f=$(mktemp -p /run); echo {text} >$f; mount --bind $f {path}")

    def outside(self, path):
        """The name by which the test can reach a file of the sandbox's."""
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def processes(self):
        """The name of each live process in the sandbox, by pid."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if os.readlink(entry / "ns/mnt") == self._namespace:
                    found[int(entry.name)] = (entry / "comm").read_text().strip()
        found.pop(self._holder.pid, None)
        return found

    def pids(self, *names):
        return [pid for pid, name in self.processes().items() if name in names]

    def signal(self, number, *names):
        pids = self.pids(*names)
        assert pids, self.processes()
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def assert_clean(self):
        """LTTng-UST's wait files belong to every process that loads it, and always stay."""
        wait_until(lambda: not self.processes())
        files = [*self.outside("/dev/shm").iterdir(), *self.outside("/run").glob("*/*")]
        left = [file for file in files if not file.name.startswith(("lttng-ust-wait", "utab"))]
        assert not left, left
        assert not self._user_state.exists() and not self.outside("/run/rdmatrace").exists()
