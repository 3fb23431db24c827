"""`roost acl policy apply`."""

import click

from roost.cli.acl.lookup import complete_policy
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.job.source import STDIN, read_file
from roost.cli.lookup import complete_job, complete_namespace
from roost.cli.output import printable, say, warn
from roost.formats.hcl.source import decode
from roost.formats.policy import InvalidPolicy, read_policy
from roost.model.problem import quoted


@click.command("apply", cls=Command)
@click.argument("name", shell_complete=complete_policy)
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--description", default="", help="What the policy is for.")
@click.option(
    "--namespace",
    "space",
    metavar="NAME",
    shell_complete=complete_namespace,
    help="Attach it to the tasks of this namespace, whose templates may then read what it allows.",
)
@click.option("--job", metavar="ID", shell_complete=complete_job, help="Only to this job's.")
@click.option("--group", metavar="NAME", help="Only to this group's.")
@click.option("--task", metavar="NAME", help="Only to this task.")
def command(name: str, file: str, description: str, **to: str | None) -> None:
    """Create the policy NAME from FILE (HCL or JSON; - for standard input), or replace it.

    \b
    Examples:
      roost acl policy apply deploy deploy.policy.hcl
      roost acl policy apply --namespace default --job web shared shared.policy.hcl
    """
    if "" in to.values():  # As from a variable that is not set.
        raise Failure("an empty --namespace, --job, --group or --task would widen the policy")
    content = read_file(file)
    try:
        rules = read_policy(content, "<stdin>" if file == STDIN else printable(file))
    except InvalidPolicy as invalid:
        raise Failure(str(invalid)) from None
    client = Client()
    space = to["space"] or (client.namespace if to["job"] else "")
    attached = {"Namespace": space, "JobID": to["job"], "Group": to["group"], "Task": to["task"]}
    body = {"Name": name, "Description": description, "Rules": decode(content), "JobACL": attached}
    client.put(route("acl", "policy", name), body)
    for warning in rules.warnings:
        warn(warning)
    say(f"Policy {quoted(name)} is saved.")
