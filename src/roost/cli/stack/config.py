"""`roost stack config`."""

import io
from typing import Any

import click

from roost.cli import flags
from roost.cli.command import Command
from roost.cli.output import print_json, print_text, warn
from roost.cli.stack.source import project_flags, read_project


@click.command("config", cls=Command)
@project_flags
@flags.as_json
def command(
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

    yaml = YAML(pure=True)
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 2**20
    text = io.StringIO()
    yaml.dump(model, text)
    return text.getvalue()
