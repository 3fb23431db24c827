"""`roost job validate`."""

import click

from roost.cli import flags
from roost.cli.command import Command
from roost.cli.job.source import FILE, BadJob, read_job, variable_flags
from roost.cli.output import print_json, problems_as_json, say
from roost.model.problem import quoted


@click.command("validate", cls=Command)
@click.argument("file", type=FILE)
@variable_flags
@flags.as_json
def command(
    file: str,
    variables: tuple[tuple[str, str], ...],
    variable_files: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check the job in FILE ("-" for standard input). It needs no server.

    Exits with 0 if the job is valid, whatever its warnings, and with 1 if it is not.

    \b
    Example:
      roost job validate --var replicas=5 web.nomad.hcl
    """
    try:
        job = read_job(file, variables, variable_files).review()
    except BadJob as bad:
        if not as_json:
            raise
        print_json({"Valid": False, "Errors": problems_as_json(bad.problems), "Warnings": []})
        raise click.exceptions.Exit(1) from None
    if as_json:
        print_json({"Valid": True, "Errors": [], "Warnings": problems_as_json(job.warnings)})
    else:
        job.print_warnings()
        say(f"Job {quoted(job.spec.id)} is valid.", "green")
