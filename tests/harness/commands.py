# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running a command outside any guest or sandbox."""

import subprocess


def output(*argv, **keywords):
    """What a command prints. It must succeed."""
    result = subprocess.run(list(map(str, argv)), capture_output=True, text=True, **keywords)
    assert result.returncode == 0, result.stdout[-6000:] + result.stderr[-6000:]
    return result.stdout
