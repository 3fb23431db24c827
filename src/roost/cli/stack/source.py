"""The Compose files that a command was given, and the flags that say how to read them."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from roost.cli import flags
from roost.cli.job.source import BadJob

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
    click.option(
        "--profile",
        "profiles",
        multiple=True,
        metavar="NAME",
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
