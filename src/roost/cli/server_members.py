"""`roost server members`, `remove` and `recover`."""

import time
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import confirm
from roost.cli.output import Json, print_json, print_table, say, say_wrapped, warn

_POLL_S = 0.1


@click.command("members", cls=Command)
@flags.as_json
def members(as_json: bool) -> None:
    """List the cluster's servers, with those that are down, and say what they survive.

    \b
    Example:
      roost server members
    """
    answer = Client().get(route("agent", "members"))
    if as_json:
        print_json(answer)
        return
    print_table([_row(each) for each in answer["Members"]])
    say()
    say_wrapped(answer.get("Summary", ""))
    if answer.get("Warning"):
        warn(answer["Warning"])


def _row(member: Json) -> Json:
    tags, is_up = member["Tags"], member["Status"] == "alive"
    role = tags.get("roost_role", "")
    return {
        "Name": member["Name"],
        "Status": "running" if is_up else "down",
        "Role": role if is_up or role == "joining" else "",
        "Release": tags.get("roost", "") if is_up else "",
        "etcd": tags.get("roost_etcd", ""),
    }


@click.command("remove", cls=Command)
@click.argument("name")
def remove(name: str) -> None:
    """Take the server NAME out of the cluster. If it is running, it exits.

    This is refused if the rest would have no quorum. NAME is as `roost server members` shows it.

    \b
    Example:
      roost server remove 10.0.0.7:4646
    """
    answer = Client().delete(route("operator", "server", name))
    say(f"Server {name} is removed.")
    say_wrapped(answer["Summary"])


@click.command("recover", cls=Command)
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    default="/var/lib/roost/server",
    show_default=True,
    help="The data folder of the server that is left.",
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
def recover(data_dir: Path, yes: bool) -> None:
    """Make this machine's server the only one, after so many are lost that there is no quorum.

    Run it on one server only, and only if the others are gone for good. The last changes are lost
    if this server had not heard of them. Others can then join it as they would a new one.

    \b
    Example:
      sudo roost server recover
    """
    import asyncio

    from roost.host.data_folder import is_in_use
    from roost.host.errors import StartupError
    from roost.server.managed import recovery
    from roost.server.managed.folder import StoreFolder

    folder = StoreFolder(data_dir)
    try:
        asyncio.run(recovery.check(folder))
        if not yes:
            risk = "the last changes may be lost, and the other servers must never start again"
            confirm(f"Go on, though {risk}?", f"{risk}; add --yes to do it")
        folder.recovery_request.touch()
        while folder.recovery_request.exists():
            if not is_in_use(data_dir):
                say("The server is not running. Start it as usual, and it will recover.")
                return
            time.sleep(_POLL_S)
        membership = folder.read()
    except StartupError as error:
        raise Failure(str(error)) from None
    if membership is None or membership.state != "alone":
        raise Failure("the server could not recover, and changed nothing; its log says why")
    say("This is now the cluster's only server. `roost join-token create --server` adds another.")
