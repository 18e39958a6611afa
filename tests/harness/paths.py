# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Where the checkout and its build are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("RDMATRACE_BUILD") or ROOT / "build").resolve()
BIN = BUILD / "bin"
LIB = BUILD / "lib"
RUN_GUEST = ROOT / "buildlib" / "run-guest"
