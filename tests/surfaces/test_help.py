"""The help of every command, as it is printed."""

import re

import pytest
import typer
from typer.testing import CliRunner

from swamr.cli.app import app


def every_command(command, words=()):
    yield words
    if hasattr(command, "list_commands"):
        context = typer.Context(command)
        for name in command.list_commands(context):
            yield from every_command(command.get_command(context, name), (*words, name))


def help_of(*words):
    result = CliRunner().invoke(app, [*words, "--help"])
    assert result.exit_code == 0, result.output
    return " ".join(re.sub(r"\x1b\[[\d;]*m", "", result.output).split())


@pytest.mark.slow
def test_no_flag_is_shown_as_taking_a_value():
    pages = {words: help_of(*words) for words in every_command(typer.main.get_command(app))}

    assert {(), ("next",), ("board",), ("team", "join")} <= pages.keys()
    assert [words for words, page in pages.items() if "bool" in page or "--help" not in page] == []
    assert re.search(r"--claim Start .*--limit N ", pages["next",])


@pytest.mark.parametrize(
    ("command", "others"),
    [
        ("log", ["logs"]),
        ("logs", ["log"]),
        ("check", ["validate", "doctor"]),
        ("validate", ["check", "doctor"]),
        ("doctor", ["check", "validate"]),
        ("retry", ["answer", "reopen"]),
        ("answer", ["retry", "reopen"]),
        ("reopen", ["retry", "answer"]),
        ("recover", ["retry"]),
    ],
)
def test_commands_that_are_easily_confused_point_to_each_other(command, others):
    assert set(others) <= set(re.findall(r"`swamr (\w+)", help_of(command)))
