# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Running `rdmatrace report`, and reading its findings."""

import json

from harness.trace import rdmatrace


def report(*paths):
    """The JSON report, once its exit status has been checked against its findings."""
    result = rdmatrace("report", "--json", *paths)
    assert result.returncode in (0, 1), result.stderr
    document = json.loads(result.stdout)
    assert result.returncode == any(f["severity"] == "error" for f in document["findings"])
    return document


def serious(document):
    return [finding for finding in document["findings"] if finding["severity"] != "note"]


def words(finding):
    return " ".join([finding["summary"], *finding["evidence"], finding["advice"]])
