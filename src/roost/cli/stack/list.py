"""`roost stack list`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import namespace_column
from roost.cli.output import Json, print_json, print_table, say
from roost.cli.stack.follow import read_verdict

_SETTLED = ("healthy", "running", "complete", "stopped")


@click.command("list", cls=Command)
@flags.as_json
@flags.namespace
def command(as_json: bool) -> None:
    """List the stacks, each with the services that are not as they should be.

    One that was removed is listed for as long as it leaves a volume or a network.

    \b
    Example:
      roost stack list
    """
    client = Client()
    stacks = [_view(each, read_verdict(client, each)) for each in client.get(route("stacks"))]
    if as_json:
        print_json(stacks)
        return
    if not stacks:
        say("There are no stacks. Deploy one with `roost stack deploy FILE`.")
    print_table(
        [
            namespace_column(client.namespace, each)
            | {"Name": each["Name"], "Services": len(each["Services"]), "State": each["State"]}
            | {"Unsettled": ", ".join(each["Unsettled"])}
            for each in stacks
        ]
    )


def _view(stack: Json, verdict: Json) -> Json:
    states = {each["Service"] or each["JobID"]: each["State"] for each in verdict["Services"]}
    return {
        "Namespace": stack["Namespace"],
        "Name": stack["Name"],
        "State": verdict["State"],
        "Status": _status(verdict),
        "Message": verdict["Message"],
        "Services": sorted(states),
        "Unsettled": sorted(name for name, state in states.items() if state not in _SETTLED),
    }


def _status(verdict: Json) -> str:
    """The state in fewer words, for scripts."""
    if any(each["Outcome"] == "failed" for each in verdict["Services"]):
        return "failed"
    if verdict["State"] in ("complete", "stopped", "removed"):
        return str(verdict["State"])
    return "running" if verdict["State"] in _SETTLED else "pending"
