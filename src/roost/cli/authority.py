"""`roost authority`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.cluster import authority_file
from roost.cli.command import Failure, Group, Outcome
from roost.cli.output import Json, print_fields, print_json, say, say_wrapped, short, warn
from roost.cli.patience import poll, wait_flag
from roost.model.credentials import pin_of, pins_in, without

_AUTHORITY = route("operator", "authority")
_NODES = route("operator", "authority", "nodes")
_MOST_NAMED = 20


@click.group(cls=Group)
def authority() -> None:
    """Replace the certificate authority that the cluster made for itself.

    \b
    Example:
      roost authority rotate
    """


@authority.command("status", short_help="Say who still trusts an old authority.")
@flags.as_json
def status(as_json: bool) -> None:
    """Show the authority's pin, and the nodes that still trust an old one.

    \b
    Example:
      roost authority status
    """
    client = Client()
    own, nodes = client.get(_AUTHORITY), client.get(_NODES)
    if as_json:
        print_json(own | {"NodesBehind": nodes})
        return
    print_fields(
        {
            "Pin": pin_of(own["Certificate"].encode()),
            "Next": own["Next"] and pin_of(own["Next"].encode()),
            "Rotations": len(own["Retired"]),
            "Old ca.pem": "still works" if own["Bridges"] else "refused" * bool(own["Retired"]),
        }
    )
    _say_nodes(nodes)
    if (path := authority_file()) and pins_in(_read(path)) & {*own["Retired"]}:
        say(f"{path} still holds an old authority; `roost authority update` replaces it.")


@authority.command("rotate", short_help="Replace the authority, with no outage.")
@click.option(
    "--prepare", is_flag=True, help="Only add the next authority to ca.pem, for you to hand out."
)
@click.option(
    "--force", is_flag=True, help="Do not stop to prepare an authority that release 0.1.0 made."
)
@wait_flag
def rotate(prepare: bool, force: bool, wait_ns: int) -> None:
    """Replace the authority. Servers, nodes and this command's own file change over at once.

    Other copies of ca.pem go on working until `roost authority retire`. Join tokens are revoked.
    Exits with 3 while a node or a client holds the rotation up.

    \b
    Example:
      roost authority rotate
    """
    client = Client()
    done = client.put(f"{_AUTHORITY}/rotate", None, prepare=prepare, force=force)
    say("The authority is replaced." if done["Rotated"] else "The next authority is prepared.")
    if count := done["RevokedJoinTokens"]:
        say(f"Revoked {count:,} join token{'s' * (count > 1)} that pinned the old one.")
    try:
        _update(poll(client, _AUTHORITY, bool, wait_ns))
    except Failure as failure:
        warn(failure.message)
    if not done["Rotated"]:
        if not prepare:
            say_wrapped(
                "Release 0.1.0 made this authority, so `nomad`, Traefik and other programs in Go "
                "cannot follow from it to the next by themselves."
            )
        say_wrapped("Give clients a server's new ca.pem, then run `roost authority rotate`.")
        raise click.exceptions.Exit(Outcome.SUCCEEDED if prepare else Outcome.HELD)
    nodes = poll(client, _NODES, lambda behind: not behind, wait_ns)
    _say_nodes(nodes)
    if not nodes:
        say("No node trusts the old one any more.")
    say_wrapped(
        "Other copies of ca.pem still work, and still trust the old one. Replace each, with "
        "`roost authority update` or a server's ca.pem, and then run `roost authority retire`."
    )
    say("Save a new snapshot: an older one holds the old authority.")
    raise click.exceptions.Exit(Outcome.HELD if nodes else Outcome.SUCCEEDED)


def _say_nodes(nodes: list[Json]) -> None:
    if nodes:
        say("These nodes still trust an old authority:")
    for node in nodes[:_MOST_NAMED]:
        why = (
            "has not stored the new one; upgrade its agent, or see its log"
            if node["Status"] == "ready"
            else f"is {node['Status']}, and changes over when it is back"
        )
        say(f"  {node['Name']} ({short(node['ID'])}) {why}")
    if len(nodes) > _MOST_NAMED:
        say(f"  and {len(nodes) - _MOST_NAMED:,} more, which `roost authority status --json` lists")


@authority.command("update", short_help="Bring this machine's copy of ca.pem up to date.")
def update() -> None:
    """Replace old authorities of this cluster in the file that this command trusts.

    Other certificates in the file stay.

    \b
    Example:
      ROOST_CACERT=ca.pem roost authority update
    """
    if not _update(Client().get(_AUTHORITY)):
        say(f"{authority_file()} is up to date.")


@authority.command("retire", short_help="Stop old copies of ca.pem from working.")
@click.option("--force", is_flag=True, help="Even if that shuts out nodes, which must join again.")
def retire(force: bool) -> None:
    """Stop old copies of ca.pem from verifying the servers, so that none stays in use unnoticed.

    \b
    Example:
      roost authority retire
    """
    client = Client()
    if (own := client.get(_AUTHORITY))["Retired"] and authority_file():
        _update(own)  # Or this command would shut itself out.
    client.put(f"{_AUTHORITY}/retire", None, force=force)
    say("Only the current authority verifies the servers now.")


def _update(own: Json) -> bool:
    """Returns whether the file has changed."""
    if (path := authority_file()) is None:
        raise Failure("this command uses the machine's own authorities; replace the old one there")
    text = _read(path)
    new = without(text, own["Retired"])
    for certificate in filter(None, (own["Certificate"], own["Next"])):
        if not pins_in(certificate) <= pins_in(new):
            new += "\n" * (new[-1:] not in ("", "\n")) + certificate
    if new != text:
        _write(path.resolve(), new)
        say(f"Updated {path}.")
    return new != text


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def _write(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(text.encode(errors="surrogateescape"))
        shutil.copymode(path, draft)
        with suppress(PermissionError):  # Under sudo, the file stays its owner's.
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        draft.replace(path)
    except OSError as error:
        raise Failure(
            f"cannot write {path} ({error.strerror}); replace it with a server's ca.pem"
        ) from None
    finally:
        if draft.exists():
            draft.unlink()
