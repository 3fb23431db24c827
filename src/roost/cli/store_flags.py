"""The flags of a server that is one of several."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from roost.cli import flags
from roost.journal.etcd.config import EtcdConfig, parse_store
from roost.model.problem import quoted
from roost.model.record import SECOND

_PASSWORD = "ROOST_STORE_PASSWORD"
_LEASES_S = range(2, 301)  # etcd grants none shorter.
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _advertised(text: str) -> str:
    host, port = flags.host_and_port(text)
    if host in ("0.0.0.0", "::") or not port or "@" in text:
        raise ValueError(f"{quoted(text)} is not an address that others can dial")
    return text


def _lease_s(text: str) -> int:
    seconds, rest = divmod(flags.positive_duration(text), SECOND)
    if rest or seconds not in _LEASES_S:
        raise ValueError(f"{quoted(text)} is not a whole number of seconds from 2s to 5m")
    return seconds


_OPTIONS = (
    click.option(
        "--store",
        type=parse_store,
        metavar="URL",
        help="Keep the state in etcd, with other servers: etcd://HOST:PORT,HOST:PORT[/PREFIX], "
        "or etcds:// for TLS.",
    ),
    click.option("--store-ca", type=_FILE, help="Trust etcd by the authority in this file."),
    click.option("--store-cert", type=_FILE, help="The certificate to show to etcd."),
    click.option("--store-key", type=_FILE, help="The key of --store-cert."),
    click.option("--store-user", metavar="NAME", help="The user to sign in to etcd as."),
    click.option(
        "--store-password-file", type=_FILE, help=f"That user's password. Default: {_PASSWORD}."
    ),
    click.option(
        "--advertise",
        type=_advertised,
        metavar="HOST:PORT",
        help="Where other servers and nodes reach this one. Default: --bind.",
    ),
    click.option(
        "--leader-timeout",
        "leader_timeout_s",
        type=_lease_s,
        metavar="DURATION",
        help="How long the leader may be silent before another server takes over. Default: 3s.",
    ),
)


def store_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as `several`: settings of `ServerConfig`, by name."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        details = {name: given.pop(name) for name in list(given) if name.startswith("store_")}
        several = {name: given.pop(name) for name in ("store", "advertise", "leader_timeout_s")}
        if several["store"]:
            several["store"] = _completed(several["store"], **details)
        else:
            for name, value in {**details, "leader_timeout": several["leader_timeout_s"]}.items():
                if value is not None:
                    raise click.UsageError(f"--{name.replace('_', '-')} needs --store")
        command(**given, several={name: value for name, value in several.items() if value})

    return flags.together(*_OPTIONS)(gathered)


def _completed(
    store: EtcdConfig,
    store_ca: Path | None,
    store_cert: Path | None,
    store_key: Path | None,
    store_user: str | None,
    store_password_file: Path | None,
) -> EtcdConfig:
    if store_key and not store_cert:
        raise click.UsageError("--store-key needs --store-cert")
    password = _password(store_password_file)
    if store_user and not password:
        raise click.UsageError(
            f"--store-user needs a password: --store-password-file or {_PASSWORD}"
        )
    if not store_user and (password or store_password_file):
        source = "--store-password-file" if store_password_file else _PASSWORD
        raise click.UsageError(f"{source} needs --store-user")
    return replace(
        store,
        tls=store.tls or bool(store_ca or store_cert),
        ca_file=store_ca,
        cert_file=store_cert,
        key_file=store_key,
        user=store_user or "",
        password=password,
    )


def _password(file: Path | None) -> str:
    try:
        password = file.read_text().rstrip("\r\n") if file else os.environ.get(_PASSWORD, "")
        password.encode()
    except UnicodeError:
        raise click.UsageError(f"the password in {file or _PASSWORD} is not text") from None
    return password
