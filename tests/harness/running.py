# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A program that pauses, so that a test can act while it runs."""

import contextlib
import json
import os
import signal
import subprocess

from harness.trace import standin_env


class Running(subprocess.Popen):
    def wait_for(self, words):
        """Read standard error up to a line with these words."""
        said = ""
        while words not in (line := self.stderr.readline()):
            said += line
            assert line, f"it ended without saying {words!r}:\n{said}"
        return line

    def resume(self):
        self.stdin.write("\n")
        self.stdin.flush()

    def finish(self):
        """What it printed last, as JSON; its remaining messages are left in .messages."""
        output, self.messages = self.stdout.read(), self.stderr.read()
        self.wait(60)
        return json.loads(output.splitlines()[-1]) if output else None


@contextlib.contextmanager
def running(argv, **env):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    argv = [str(word) for word in argv]
    with Running(argv, env=standin_env(**env), text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
