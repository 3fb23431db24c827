"""`roost job inspect`."""

import click

from roost.cli import flags
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_job, find_job
from roost.cli.output import print_json, print_text
from roost.model.problem import quoted


@click.command("inspect", cls=Command)
@click.argument("job", shell_complete=complete_job)
@click.option(
    "--version", type=flags.whole_number, metavar="N", help="This version. Default: the current."
)
@click.option("--hcl", is_flag=True, help="Print the file that was submitted.")
@flags.namespace
def command(job: str, version: int | None, hcl: bool) -> None:
    """Print JOB in the API's JSON, with its defaults. `job run` takes that as it is.

    \b
    Examples:
      roost job inspect web
      roost job inspect --hcl --version 3 web > web.nomad.hcl
    """
    client = Client()
    job_id = find_job(client, job)
    versions = client.get(route("job", job_id, "versions"))["Versions"]
    found = next((each for each in versions if version in (None, each["Version"])), None)
    if found is None:
        kept = ", ".join(str(each["Version"]) for each in reversed(versions))
        raise Failure(f"job {quoted(job_id)} has no version {version}; its versions are {kept}")
    if not hcl:
        print_json({"Job": found})
        return
    try:
        submission = client.get(route("job", job_id, "submission"), version=found["Version"])
    except NotFound:
        raise Failure(f"no file is kept for version {found['Version']} of the job") from None
    print_text(submission["Source"])
