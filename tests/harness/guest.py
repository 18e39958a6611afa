# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A running guest (buildlib/run-guest) that takes one bash script after another."""

import contextlib
import select
import shlex
import socket
import subprocess
import tempfile
from pathlib import Path

from harness.paths import BIN, BUILD, ROOT, RUN_GUEST

# The first boot may download a kernel and build modules.
BOOT_TIMEOUT = 900
# How long past a script's timeout the guest may stay silent before it counts as hung.
GRACE = 30


class GuestError(Exception):
    """The guest did not boot, crashed or hung."""


class ScriptFailed(subprocess.CalledProcessError):
    def __str__(self):
        return f"exit status {self.returncode} from:\n{_transcript(self)}"


class ScriptTimedOut(subprocess.TimeoutExpired):
    def __str__(self):
        return f"still running after {self.timeout} s:\n{_transcript(self)}"


def _transcript(error):
    return f"{error.cmd}\n-- stdout:\n{error.stdout[-4000:]}\n-- stderr:\n{error.stderr[-4000:]}"


def _text(path):
    return path.read_text(errors="replace") if path.exists() else ""


class Guest:
    """Boots on entry and stops on exit. `share` is writable on both sides at the same path.

    Other keywords are run-guest's options: kernel="6.12", patched=True, siw=True, hostname="b",
    clock_offset=3600, memory=1024.
    """

    def __init__(self, share, host=1, **options):
        self.share = Path(share).resolve()
        self.address = f"192.0.2.{host}"
        self.address6 = f"2001:db8::{host}"
        self.siw_address = f"198.51.100.{host}"
        self._control = Path(tempfile.mkdtemp(prefix="guest", dir=self.share))
        self._process = None
        self._argv = [RUN_GUEST, "--share", self.share, "--host", str(host)]
        self._argv += ["--console", self._control / "console"]
        if BUILD.is_dir():
            self._argv += ["--expose", BUILD]
        for name, value in options.items():
            if value is not False:
                self._argv.append("--" + name.replace("_", "-"))
            if not isinstance(value, bool):
                self._argv.append(str(value))

    def __enter__(self):
        self._boot()
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        """Pull the plug. The next script boots a fresh guest."""
        if self._process:
            with self._process as process:
                process.terminate()
            self._process = None

    def run(self, script, cwd=None, timeout=60, check=True, user="root"):
        """Run `script` with bash, in `cwd` (the share), with the build's bin first on PATH.

        The exit status is bash's: begin with `set -e` to stop at the first failure. What the
        script leaves running stays, unless it times out.
        """
        return self.start(script, cwd, timeout, check, user)()

    def start(self, script, cwd=None, timeout=60, check=True, user="root"):
        """Like run, but return at once, with a function that waits for the result.

        Call that function before giving this guest another script.
        """
        if not self._process or self._process.poll() is not None:
            self._boot()
        job = Path(tempfile.mkdtemp(prefix="job", dir=self._control))
        (job / "launch").write_text(self._launcher(script, cwd or self.share, user))
        self._process.stdin.write(f"{timeout} {job}\n".encode())

        def wait():
            answer = self._answer(timeout + GRACE, job)
            output = _text(job / "stdout"), _text(job / "stderr")
            if answer == "timeout":
                raise ScriptTimedOut(script, timeout, *output)
            if check and answer != "0":
                raise ScriptFailed(int(answer), script, *output)
            return subprocess.CompletedProcess(script, int(answer), *output)

        return wait

    @staticmethod
    def _launcher(script, cwd, user):
        # The script goes in a file: on the command line it would match its own pgrep -f.
        lines = [f"printf %s {shlex.quote(script)} >/run/job-script"]
        lines.append(f"export PATH={shlex.quote(str(BIN))}:$PATH")
        become = ""
        if user != "root":
            lines.append(f"export USER={user} HOME=/run/home-{user}")
            lines.append(f'install -d -o {user} "$HOME"')
            become = f"setpriv --reuid {user} --regid $(id -g {user}) --init-groups"
        lines.append(f"cd {shlex.quote(str(cwd))} && {become} bash /run/job-script")
        lines.append("echo $? >/run/job-status")
        return "\n".join(lines)

    def _boot(self):
        self.stop()
        with open(self._control / "stderr", "wb") as stderr:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *self._argv, "--", ROOT / "tests/harness/agent"],
                cwd=ROOT,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        self._answer(BOOT_TIMEOUT, self._control)

    def _answer(self, timeout, folder):
        """The agent's next line. Without one, stop the guest and show `folder`'s stderr."""
        line = b""
        try:
            spoke = select.select([self._process.stdout], [], [], timeout)[0]
            line = self._process.stdout.readline() if spoke else b""
        finally:
            if not line:
                self.stop()
        if not line:
            raise GuestError(
                f"the guest {'stopped' if spoke else 'hung'}\n"
                f"-- stderr:\n{_text(folder / 'stderr')[-4000:]}\n"
                f"-- console:\n{_text(self._control / 'console')[-6000:]}"
            )
        return line.decode().strip()


@contextlib.contextmanager
def two_guests(share, clock_offset=0, **options):
    """Yield guest1 and guest2 on one link, the second's wall clock `clock_offset` s ahead."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Guest(share, host=1, listen=port, **options) as first:
        with Guest(share, host=2, connect=port, clock_offset=clock_offset, **options) as second:
            yield first, second
