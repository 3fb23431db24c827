"""docs/reference/cli.md has every command, flag, variable and exit status, and no other."""

import re

import click
import pytest

from roost.cli.command import Outcome
from roost.cli.root import roost
from tests.cli.terminal import REPOSITORY

PAGE = (REPOSITORY / "docs" / "reference" / "cli.md").read_text()
SECTIONS = dict(re.findall(r"^#+ (.*)\n((?:(?!#+ ).*\n)*)", PAGE, re.MULTILINE))


def commands_under(group, path):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        is_group = isinstance(command, click.Group)
        if not is_group or command.invoke_without_command:
            yield f"{path} {name}", command
        if is_group:
            yield from commands_under(command, f"{path} {name}")


COMMANDS = dict(commands_under(roost, "roost"))


def first_column(section):
    return " ".join(re.findall(r"^\| (.*?) \|", SECTIONS[section], re.MULTILINE))


def flags_in(text):
    return set(re.findall(r"`(-[\w-]+)", text))


def flags_under(section):
    """Those of its table, and the spellings of the common flags that it names."""
    named = flags_in("".join(re.findall(r"^Common flags: .*", SECTIONS[section], re.MULTILINE)))
    common = map(flags_in, re.findall(r"^\| (.*?) \|", SECTIONS["Common flags"], re.MULTILINE))
    return flags_in(first_column(section)).union(named, *(row for row in common if row & named))


def test_each_command_has_a_section():
    assert {title for title in SECTIONS if title.startswith("roost ")} == set(COMMANDS)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_table_has_exactly_its_flags(name):
    options = [param for param in COMMANDS[name].params if isinstance(param, click.Option)]
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    assert flags_under(name) == flags


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_an_example_and_explains_each_flag(name):
    command = COMMANDS[name]
    assert name in command.help.partition("Example")[2]
    assert all(param.help for param in command.params if isinstance(param, click.Option))


def test_the_variables_that_choose_a_cluster_are_listed():
    source = (REPOSITORY / "src" / "roost" / "cli" / "cluster.py").read_text()
    read = set(re.findall(r'(?:environ\.get|token_in)\("(\w+)"\)', source))
    assert set(re.findall(r"`([A-Z_]+)`", first_column("Environment"))) == read


def test_every_exit_status_is_listed():
    errors = {command.error_status for command in COMMANDS.values()}
    listed = set(map(int, re.findall(r"\d+", first_column("Exit status"))))
    assert listed == {*Outcome, *errors, 130, 141}
