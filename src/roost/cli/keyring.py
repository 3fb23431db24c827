"""`roost keyring`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group, Outcome
from roost.cli.lookup import by_id
from roost.cli.output import Json, print_json, print_table, say, say_wrapped, short, time_and_age
from roost.cli.patience import poll, wait_flag

_ROTATION = route("operator", "keyring", "rotation")
_STAGES = {
    "distributing": "The old root key stays in use until every server has stored the new one.",
    "rekeying": "The new root key is in use, and values are being encrypted again.",
    "scrubbing": "The new root key is in use, and the store is dropping what the old one opens.",
}


@click.group(cls=Group)
def keyring() -> None:
    """List and rotate the keys that encrypt the cluster's state.

    The root key encrypts the journal and the data keys, and those encrypt variables and files.

    \b
    Example:
      roost keyring rotate
    """


@keyring.command("list", short_help="List the data keys, and say how a rotation stands.")
@flags.as_json
def list_keys(as_json: bool) -> None:
    """List the data keys, and say what an unfinished rotation waits for.

    \b
    Example:
      roost keyring list
    """
    status = Client().get(_ROTATION)
    if as_json:
        print_json(status)
        return
    print_table([_row(each) for each in status["Keys"]])
    _say_unfinished(status)


def _row(key: Json) -> Json:
    return {
        "ID": short(key["KeyID"]),
        "State": key["State"],
        "Encrypts": f"{key['Values']:,}",
        "Created": time_and_age(key["CreateTime"]),
    }


def _say_unfinished(status: Json) -> None:
    if status["Stage"] != "done":
        say_wrapped(f"A rotation is unfinished. {_STAGES[status['Stage']]}")
    for obstacle in status["Obstacles"]:
        say_wrapped(f"  {obstacle[0].upper()}{obstacle[1:]}")


@keyring.command("rotate", short_help="Replace the root key and the data key.")
@click.option(
    "--force",
    is_flag=True,
    help="Go on without servers that are down. Each then needs a copy of the new root key.",
)
@wait_flag
def rotate(force: bool, wait_ns: int) -> None:
    """Replace the root key on every server, and encrypt everything with a new data key.

    The cluster serves throughout. If the servers have --key-file FILE, first put the new key in
    FILE.next on each. Exits with 3 if the rotation is held up; it then finishes by itself when it
    can.

    \b
    Example:
      roost keyring rotate
    """
    client = Client()
    made = client.put(route("operator", "keyring", "rotate"), None, full=True, force=force)["Key"]
    status = poll(client, _ROTATION, lambda each: each["Stage"] == "done", wait_ns)
    if status["Stage"] != "done":
        _say_unfinished(status)
        say("The servers go on with it, and `roost keyring list` shows how it stands.")
        raise click.exceptions.Exit(Outcome.HELD)
    if all(each["KeyID"] != made["KeyID"] for each in status["Keys"]):
        raise Failure("the rotation was called off")
    file = status["KeyFile"]
    say(f"The root key is replaced, and data key {short(made['KeyID'])} encrypts everything.")
    if status["OwnKeyFile"]:
        say_wrapped(f"On each server, move {file}.next over {file}, which opens nothing now.")
    else:
        say_wrapped(f"Keep a copy of a server's {file}. No token can make that key again.")


@keyring.command("remove", short_help="Remove an old data key, or call a rotation off.")
@click.argument("key_id", metavar="ID")
def remove(key_id: str) -> None:
    """Remove the data key ID, after putting what it encrypts under the active one.

    Removing the prepublished key calls off a rotation that still waits for servers.

    \b
    Example:
      roost keyring remove 5b0e71c2
    """
    client = Client()
    keys = client.get(route("operator", "keyring", "keys"))
    found = by_id("key", key_id, [{"ID": each["KeyID"]} for each in keys])["ID"]
    client.delete(route("operator", "keyring", "key", found), force=True)
    say(f"Key {short(found)} is removed.")
