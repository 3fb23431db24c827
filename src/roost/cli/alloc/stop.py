"""`roost alloc stop`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.describe import is_active
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_allocation, find_allocation
from roost.cli.output import Json, say, short
from roost.cli.rollout.verdict import Outcome
from roost.model.problem import quoted


@click.command("stop", cls=Command)
@click.argument("allocation", shell_complete=complete_allocation)
@click.option("--no-shutdown-delay", is_flag=True, help="Skip the job's shutdown_delay.")
@flags.detach
@flags.namespace
def command(allocation: str, no_shutdown_delay: bool, detach: bool) -> None:
    """Stop ALLOCATION, and wait until it has ended and its successor has started.

    \b
    Exit status:
      0  the successor has started, or the job wants none
      1  the successor failed to start
      2  the successor has no place yet

    \b
    Example:
      roost alloc stop 5f2c
    """
    client = Client()
    path = route("allocation", find_allocation(client, allocation))
    old = client.get(path)
    name = f"Allocation {short(old['ID'])} ({old['Name']})"
    if old["DesiredStatus"] != "run":
        say(f"{name} was told to stop before, since {old['DesiredDescription']}.")
        return
    skip = "true" if no_shutdown_delay else "false"
    receipt = client.put(f"{path}/stop", {}, no_shutdown_delay=skip)
    say(f"{name} is told to stop.")
    if not detach:
        client.get_when(route("evaluation", receipt["EvalID"]), lambda e: e["Status"] != "pending")
        old = client.get_when(path, lambda now: not is_active(now))
        raise click.exceptions.Exit(_follow_successor(client, old))


def _follow_successor(client: Client, old: Json) -> Outcome:
    why = f"`{why_command(old['JobID'], old['Namespace'])}` says why."
    if not old["NextAllocation"]:
        if client.get(route("job", old["JobID"], "why"), namespace=old["Namespace"])["Settled"]:
            say("It has ended, and needs no successor.", "green")
            return Outcome.SUCCEEDED
        say(f"It has ended, and has no successor yet. {why}", "yellow", err=True)
        return Outcome.UNPLACED
    path = route("allocation", old["NextAllocation"])
    new = client.get_when(path, lambda now: now["ClientStatus"] != "pending")
    place = f"Its successor {short(new['ID'])}, on node {quoted(new['NodeName'])},"
    if new["ClientStatus"] in ("running", "complete"):
        say(f"{place} is {new['ClientStatus']}.", "green")
        return Outcome.SUCCEEDED
    say(f"{place} is {new['ClientStatus']}. {why}", "red", err=True)
    return Outcome.FAILED
