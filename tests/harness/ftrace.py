# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The kernel's own text of its trace events."""

import re

TRACING = "/sys/kernel/tracing"


def ftrace_events(log):
    """Each event as (thread, name, text)."""
    return re.findall(r"-(\d+) +\[\d+\] \S+ +[\d.]+: (\w+): (.*)", log)
