"""`roost job run`."""

import click

from roost.cli.command import Command
from roost.cli.job.source import FILE, read_job, variable_flags
from roost.cli.output import print_json


@click.command("run", cls=Command)
@click.argument("file", type=FILE)
@variable_flags
@click.option("--output", is_flag=True, required=True, help="Print the job as the API's JSON.")
def command(
    file: str, variables: tuple[tuple[str, str], ...], variable_files: tuple[str, ...], output: bool
) -> None:
    """Read the job in FILE ("-" for standard input)."""
    print_json({"Job": read_job(file, variables, variable_files).file.document})
