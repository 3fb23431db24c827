"""The Compose files that a command was given, and `roost stack config`, which prints them."""

import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roost.cli import flags
from roost.cli.command import Command
from roost.cli.job.source import BadJob
from roost.cli.output import print_json, print_text, warn

if TYPE_CHECKING:
    from roost.formats.compose import Project

_PATH = click.Path(readable=False)
project_flags = flags.together(
    click.argument("files", type=_PATH, nargs=-1, metavar="[FILE]..."),
    click.option(
        "--name",
        "-p",
        metavar="NAME",
        help="The stack's name. Default: COMPOSE_PROJECT_NAME, else the file's, else its folder's.",
    ),
    flags.repeated(
        "--profile",
        "profiles",
        help='Also use the services of this profile, or of all with "*". May be repeated.',
    ),
    click.option(
        "--env-file",
        "env_files",
        type=_PATH,
        multiple=True,
        metavar="FILE",
        help="Take variables from this file instead of .env. May be repeated.",
    ),
)
"""Gives a command the arguments `files`, `name`, `profiles` and `env_files`."""
# Text that some version of YAML would take for a number or a flag.
_MISTAKABLE = re.compile(r"[-+.0-9]|(y|n|yes|no|on|off)$", re.IGNORECASE)


def read_project(
    files: Sequence[str], name: str | None, profiles: Sequence[str], env_files: Sequence[str]
) -> "Project":
    """Raises BadJob if the files have errors. Showing the warnings is left to the caller."""
    from roost.formats.compose import InvalidProject, load

    try:
        return load(
            [Path(file) for file in files],
            name=name,
            environment=os.environ,
            env_files=[Path(file) for file in env_files],
            profiles=profiles,
        )
    except InvalidProject as error:
        raise BadJob(error.problems) from None


@click.command("config", cls=Command)
@project_flags
@flags.as_json
def config(
    files: tuple[str, ...],
    name: str | None,
    profiles: tuple[str, ...],
    env_files: tuple[str, ...],
    as_json: bool,
) -> None:
    """Print the Compose FILEs as one: merged, with variables filled in, in the long form.

    Without a FILE it reads compose.yaml and compose.override.yaml. It needs no server, and its
    output is a Compose file that means the same.

    \b
    Example:
      roost stack config --profile debug compose.yaml production.yaml
    """
    project = read_project(files, name, profiles, env_files)
    for warning in project.warnings:
        warn(str(warning))
    model = _escaped(project.model)
    if as_json:
        print_json(model)
    else:
        print_text(_as_yaml(model))


def _escaped(value: Any) -> Any:
    """With `$` doubled, so that reading the output does not fill in variables a second time."""
    if isinstance(value, dict):
        return {key: _escaped(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_escaped(each) for each in value]
    return value.replace("$", "$$") if isinstance(value, str) else value


def _as_yaml(model: object) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import RoundTripRepresenter

    def text_node(representer: Any, text: str) -> Any:
        style = '"' if _MISTAKABLE.match(text) else None
        return representer.represent_scalar("tag:yaml.org,2002:str", text, style=style)

    class Representer(RoundTripRepresenter):
        """A class of its own, since the library registers with the class."""

    Representer.add_representer(str, text_node)
    yaml = YAML(pure=True)
    yaml.Representer = Representer
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**20
    output = io.StringIO()
    yaml.dump(model, output)
    return output.getvalue()
