# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The bytes that tests/coverage puts in payloads, immediates, operands, private data and M_Keys."""

from harness.trace import babeltrace

# Four bytes are an immediate. Times and addresses hold them by chance too, so they are sought field
# by field. Six are longer than any such accident, and are sought in every byte of every file.
_IMMEDIATE = 0xE7E7E7E7
_LONGER = b"\xe7" * 6


def assert_no_secret(path, events=None):
    files = [file for file in path.rglob("*") if file.is_file()]
    assert files and not [file for file in files if _LONGER in file.read_bytes()]
    for event in events or babeltrace(path):
        for value in dict.values(event):
            for number in value if isinstance(value, list) else [value]:
                assert not isinstance(number, int) or number & 0xFFFFFFFF != _IMMEDIATE, event
