"""`roost job history`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.job.diff import diff_lines
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import Json, ago, clock_time, print_heading, print_json, print_table, say


@click.command("history", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option("--diff/--no-diff", default=True, help="Whether to show what each version changed.")
@flags.as_json
@flags.namespace
def command(job: str, diff: bool, as_json: bool) -> None:
    """List the versions of JOB that are kept, newest first, and what each one changed.

    A version is stable once it has deployed. `auto_revert` goes back to the newest stable one.

    \b
    Examples:
      roost job history web
      roost job history --no-diff web
    """
    client = Client()
    path = route("job", find_job(client, job), "versions")
    history = client.get(path, diffs="true" if diff else "false")
    (print_json if as_json else _print_history)(history)


def _print_history(history: Json) -> None:
    versions = history["Versions"]
    print_table(
        [
            {
                "Version": each["Version"],
                "Stable": "yes" if each["Stable"] else "no",
                "Stopped": "yes" if each["Stop"] else "no",
                "Submitted": f"{clock_time(each['SubmitTime'])} ({ago(each['SubmitTime'])})",
            }
            for each in versions
        ]
    )
    for newer, older, diff in zip(versions, versions[1:], history["Diffs"] or (), strict=False):
        print_heading(f"From version {older['Version']} to {newer['Version']}")
        for line in diff_lines(diff):
            say(line.text, line.colour)
