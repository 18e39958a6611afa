# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The manual pages, --help, --version and completion, held to the command and to events/."""

import functools
import os
import re
import subprocess

import pytest

from harness.commands import output
from harness.paths import BIN, BUILD, ROOT
from harness.shipping import PAGES, VERSION, section
from harness.trace import PROGRAMS, RDMATRACE, record, standin_env, totals

OPTION = r"(?<![\w-])--?[a-zA-Z][a-z-]*"


@functools.cache
def commands():
    listed = output(RDMATRACE, "--help").split("Commands:\n")[1].split("\n\n")[0]
    names = [line.split()[0] for line in listed.splitlines()]
    assert {"record", "report"} < set(names)
    return names


def options_in_help(*command):
    terms = re.findall(r"^  (-\S+(?: --\S+)?)", output(*command, "--help"), re.M)
    return set(re.findall(OPTION, " ".join(terms)))


def options_in_page(name):
    """Those that have an entry of their own, or are in the synopsis."""
    text = PAGES[name].read_text()
    terms = re.findall(r"^(\*\*\\?-.*)\n:   ", text, re.M)
    found = set(re.findall(OPTION, " ".join([*terms, section(PAGES[name], "SYNOPSIS")])))
    if sentence := re.search(r"^(.*)he filters are those of \*\*rdmatrace-show", text, re.M):
        found |= set(re.findall(OPTION, sentence[1]))
        found |= set(re.findall(OPTION, section(PAGES["rdmatrace-show.1"], "FILTERS")))
    return found


def test_each_command_has_a_page_with_exactly_its_options():
    common = options_in_page("rdmatrace.1")
    for command in commands():
        documented = options_in_page(f"rdmatrace-{command}.1")
        assert documented | common == options_in_help(RDMATRACE, command), command
    script = ROOT / "buildlib/kernel/build-modules"
    assert options_in_page("rdmatrace-build-modules.8") == options_in_help(script)


def test_the_first_page_lists_the_commands():
    listed = section(PAGES["rdmatrace.1"], "COMMANDS")
    assert set(re.findall(r"^\*\*rdmatrace-(\w+)", listed, re.M)) == set(commands())


def test_help_and_version_work_everywhere():
    for command in [], *([name] for name in commands()):
        for option in "--version", "-V":
            assert output(RDMATRACE, *command, option) == f"rdmatrace {VERSION}\n"
        for words in [*command, "--help"], [*command, "-h"], ["help", *command]:
            assert " ".join(["rdmatrace", *command, ""]) in output(RDMATRACE, *words)[:40]


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
def test_help_is_written_as_the_pages_are(locale):
    env = {**os.environ, "LC_ALL": locale}
    helps = {command: output(RDMATRACE, command, "--help", env=env) for command in commands()}
    for command, text in helps.items():
        assert f"rdmatrace {command} [OPTION]..." in text and text.isascii()
    assert "  --flight[=SIZE] " in helps["record"]


def test_the_page_has_the_buffers_range(tmp_path):
    refusal = record(tmp_path / "trace", "true", options=["--buffer=1"], check=False).stderr
    limits = re.search(r"from (\d+) (.)iB to (\d+) (.)iB", refusal).groups()
    assert "from {}{} to {}{}".format(*limits) in PAGES["rdmatrace-record.1"].read_text()


def test_version_after_the_command_is_the_commands(tmp_path):
    arguments = "record", "--flight", "-o", tmp_path / "trace", "env", "--version"
    assert "coreutils" in output(RDMATRACE, *arguments)


@pytest.mark.parametrize("name", PAGES)
def test_a_page_renders_and_names_only_pages_that_exist(name):
    title, number = name.rsplit(".", 1)
    env = {**os.environ, "MANPATH": str(BUILD / "share/man"), "MANWIDTH": "80", "LC_ALL": "C.UTF-8"}
    man = subprocess.run(["man", "--warnings", number, title], env=env, capture_output=True, text=True)
    assert (man.returncode, man.stderr) == (0, "")
    assert f"{title} - " in man.stdout and f"rdmatrace {VERSION}" in man.stdout
    # An option that became a dash could not be typed.
    assert "\N{EN DASH}" not in man.stdout
    references = re.findall(r"\*\*(\w*rdmatrace[\w-]*)\*\*\((\d)\)", PAGES[name].read_text())
    assert {".".join(reference) for reference in references} <= set(PAGES)


def defined_events():
    source = """
        #define FIELD(type, name, format, names) name
        #define TEXT(name, size) name
        #define GROUP(type, name, fields) fields
        #define TAIL(count, name, kind) TAIL_##kind(count, name)
        #define TAIL_STRING(count, name) name
        #define TAIL_SGES(count, name) count name##_addr name##_length name##_lkey
        #define EVENT(provider, name, class, lane, text, fields) @provider:name fields
        #include "events/events.def"
        #define FIELD(type, name, format, names) name
        @origin ORIGIN_FIELDS"""
    rows = output("cpp", "-P", "-I", ROOT, input=source).split("@")[1:]
    return {name: fields for name, *fields in map(str.split, rows)}


def test_the_events_page_has_every_event_and_field():
    text = PAGES["rdmatrace-events.7"].read_text()
    entries = {}
    for term, body in re.findall(r"^(\S+)\n:   ((?:.+\n)+)", text, re.M):
        words = re.findall(r"[`*](\w+)([`*])", body.split("Fields:")[1])
        fields = [entries[word] if mark == "*" else [word] for word, mark in words]
        entries[term.replace("*", "")] = sum(fields, [])
    documented = {name: entries[name] for name in entries if ":" in name or name == "origin"}
    assert documented == defined_events()
    assert {*output(RDMATRACE, "show", "--list").split(), "origin"} == set(documented)


def test_the_examples_run(tmp_path):
    """Those that read a trace, or record a ./program. The others need a peer or a launcher."""
    traffic = PROGRAMS / "traffic"
    for name in "DIR", "client.trace", "server.trace":
        record(tmp_path / name, traffic, "--count", 5)
    env = standin_env(PATH=f"{BIN}:{os.environ['PATH']}")
    names = [f"rdmatrace{command}.1" for command in ("", "-record", "-show", "-stat", "-export", "-report")]
    for name in names:
        examples = section(PAGES[name], "EXAMPLES")
        lines = re.findall(r"^    (rdmatrace (?!record).*|rdmatrace record .* -- \./.*)", examples, re.M)
        assert lines, name
        for line in lines:
            for program in re.findall(r" \./(\S+)", line):
                (tmp_path / program).write_text(f"#!/bin/sh\nexec {traffic} --count 7\n")
                (tmp_path / program).chmod(0o755)
            output("bash", "-o", "pipefail", "-c", line, cwd=tmp_path, env=env)
    assert totals(tmp_path / "first")["sends"] == 7


def completions(line, cwd):
    script = f"""
        . /usr/share/bash-completion/bash_completion
        . {ROOT}/rdmatrace/completion.bash
        COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=("${{@:2}}") COMP_CWORD=$(($# - 2))
        # Outside readline, compopt fails.
        compopt() {{ :; }}
        _rdmatrace rdmatrace
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    # Readline makes a word of each =.
    words = re.findall(r"=|[^ =]+|(?<= )$", line)
    env = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}"}
    return set(output("bash", "-c", script, "bash", line, *words, cwd=cwd, env=env).split())


def test_completion_offers_every_command_and_option(tmp_path):
    assert completions("rdmatrace ", tmp_path) == {*commands(), "--help", "--version"}
    for command in commands():
        long_options = {each for each in options_in_help(RDMATRACE, command) if each[1] == "-"}
        assert completions(f"rdmatrace {command} --", tmp_path) == long_options


@pytest.mark.parametrize(
    "line, offered",
    [
        ("rdmatrace rep", "report"),
        ("rdmatrace report t", "trace"),
        ("rdmatrace report --json t", "trace"),
        ("rdmatrace report --html t", "trace text.html"),
        ("rdmatrace show -e cq_al", "cq_alloc cq_alloc_error"),
        ("rdmatrace show --event=mr_de", "mr_dereg"),
        ("rdmatrace show --qp t", ""),
        ("rdmatrace record -o t", "trace"),
        ("rdmatrace record --output=t", "trace"),
        ("rdmatrace record -o trace --loss", "--lossless"),
        ("rdmatrace record -o trace rdmatr", "rdmatrace"),
        ("rdmatrace record --flight rdmatr", "rdmatrace"),
        ("rdmatrace record --buffer=1M -- rdmatr", "rdmatrace"),
        ("rdmatrace record -- rdmatrace sho", "show"),
        ("rdmatrace nonsense --", ""),
    ],
)
def test_completion_knows_what_a_word_is(tmp_path, line, offered):
    (tmp_path / "trace").mkdir()
    (tmp_path / "text.html").touch()
    assert completions(line, tmp_path) - {"rdmatrace-build-modules"} == set(offered.split())
