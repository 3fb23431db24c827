"""`roost cluster`."""

import os
import re
import sys
from pathlib import Path
from typing import IO

import click

from roost.cli import flags
from roost.cli.cluster import (
    Cluster,
    as_token,
    as_url,
    authority_in_environment,
    clusters_file,
    overriding_choice,
    token_in_environment,
)
from roost.cli.command import Failure, Group
from roost.cli.output import Json, print_list, say, warn
from roost.cli.saved_clusters import SavedClusters, changing
from roost.model.problem import quoted
from roost.model.text import NotText, decode

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}")
_MOST_FILE_BYTES = 2**20


def cluster_name(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError(f"{quoted(text)} is not 1 to 63 letters, digits, dots, dashes and _")
    return text


def _complete(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
    try:
        return [name for name in SavedClusters(clusters_file()).by_name if name.startswith(typed)]
    except (Failure, OSError):
        return []


@click.group("cluster", cls=Group)
def cluster() -> None:
    """Save clusters by name, and choose the one that commands talk to.

    ROOST_ADDR, ROOST_CLUSTER and a running `roost dev` come before that choice.

    \b
    Examples:
      roost cluster add prod https://10.0.0.5:4646 --ca-file ca.pem --token-file admin-token
      roost cluster use prod
      ROOST_CLUSTER=staging roost job status
    """


@cluster.command("add", short_help="Save a cluster's address, token and authority.")
@click.argument("name", type=cluster_name)
@click.argument("address", metavar="URL[,URL]")
@click.option(
    "--token-file",
    type=click.File("rb"),
    help="Read the token from this file, or - for standard input. Default: ROOST_TOKEN, else ask.",
)
@click.option(
    "--ca-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Trust the authority in this file, which is copied. Default: ROOST_CACERT.",
)
@click.option("--replace", is_flag=True, help="Replace what is saved under that name.")
def add(
    name: str, address: str, token_file: IO[bytes] | None, ca_file: Path | None, replace: bool
) -> None:
    """Save the cluster at URL as NAME, once it has accepted the token. The first is put in use.

    \b
    Examples:
      roost cluster add prod https://10.0.0.5:4646 --ca-file ca.pem --token-file admin-token
      roost cluster add prod https://10.0.0.5:4646,https://10.0.0.6:4646 --ca-file ca.pem --replace
    """
    from roost.cli.client import Client, route

    address = ",".join(map(as_url, address.split(",")))
    token, ca_file = _token(token_file), ca_file or authority_in_environment()
    Client(Cluster(address, token, ca_file), namespace="default").get(route("regions"))
    with changing(clusters_file()) as saved:
        if (kept := saved.by_name.get(name)) and kept[:2] != (address, token) and not replace:
            raise Failure(f"{quoted(name)} is saved already; add --replace, or choose another name")
        saved.put(name, address, token, _certificates(ca_file) if ca_file else "")
    if saved.current == name:
        say(f"Cluster {quoted(name)} is saved, and in use.")
        _warn_if_overridden()
    else:
        say(f"Cluster {quoted(name)} is saved. `roost cluster use {name}` puts it in use.")


def _token(file: IO[bytes] | None) -> str:
    if file:
        token = as_token(_text(file), "--token-file")
    else:
        token = token_in_environment()
        if not token and sys.stdin and sys.stdin.isatty():
            token = as_token(click.prompt("Token", hide_input=True), "that")
    if not token:
        raise Failure("there is no token to save; give it with --token-file, or as ROOST_TOKEN")
    return token


def _certificates(path: Path) -> str:
    """These alone, since the file may hold a key too."""
    with path.open("rb") as file:
        pattern = r"-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----"
        return "".join(f"{each}\n" for each in re.findall(pattern, _text(file)))


def _text(file: IO[bytes]) -> str:
    try:
        return decode(file.read(_MOST_FILE_BYTES))
    except NotText as error:
        raise Failure(f"{os.fsdecode(file.name)}:{error.line}: {error}") from None


@cluster.command("use", short_help="Choose the cluster that commands talk to.")
@click.argument("name", shell_complete=_complete)
def use(name: str) -> None:
    """Have commands talk to the cluster NAME, in all of your terminals.

    \b
    Example:
      roost cluster use prod
    """
    with changing(clusters_file()) as saved:
        address, saved.current = saved.named(name).address, name
    say(f"Cluster {quoted(name)}, at {address}, is in use.")
    _warn_if_overridden()


def _warn_if_overridden() -> None:
    if other := overriding_choice():
        warn(f"{other} comes first, so commands here do not talk to that cluster yet")


@cluster.command("list", short_help="List the saved clusters.")
@flags.as_json
def list_clusters(as_json: bool) -> None:
    """List the saved clusters, without their tokens.

    \b
    Example:
      roost cluster list
    """
    saved = SavedClusters(clusters_file())
    rows = [
        {"Name": name, "Addresses": each.address.split(","), "InUse": name == saved.current}
        for name, each in saved.by_name.items()
    ]
    print_list(rows, as_json, _row, "No cluster is saved. Save one with `roost cluster add`.")
    if saved.current:
        _warn_if_overridden()


def _row(saved: Json) -> Json:
    in_use = "yes" if saved["InUse"] else ""
    return {"Name": saved["Name"], "In use": in_use, "Address": ",".join(saved["Addresses"])}


@cluster.command("remove", short_help="Forget a saved cluster.")
@click.argument("name", shell_complete=_complete)
def remove(name: str) -> None:
    """Forget the saved cluster NAME and its token. The cluster itself is not changed.

    \b
    Example:
      roost cluster remove staging
    """
    with changing(clusters_file()) as saved:
        saved.remove(name)
    say(f"Cluster {quoted(name)} is forgotten.")
    if saved.by_name and not saved.current:
        say("None is in use now. Choose one with `roost cluster use`.")
