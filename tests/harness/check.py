# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Reading what `rdmatrace check --json` says."""

import json


def checks(result):
    """By name, the last check of that name, once the verdict has been held against them all."""
    document = json.loads(result.stdout)
    statuses = {check["status"] for check in document["checks"]}
    assert document["status"] == max(statuses, key=["ok", "limited", "missing"].index)
    assert result.returncode == ("missing" in statuses)
    for check in document["checks"]:
        assert bool(check["remedy"]) == (check["status"] != "ok"), check
    return {check["name"]: check for check in document["checks"]}


def lacking(found):
    return {name for name, check in found.items() if check["status"] != "ok"}
