"""The flags of `roost server` for TLS, and for being one of several servers."""

import functools
import ipaddress
import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roost.cli import flags
from roost.cli.cluster import as_url
from roost.cli.daemon import node_flags
from roost.cli.daemon.common_flags import host_and_port
from roost.journal.etcd.config import EtcdConfig, parse_store
from roost.model.problem import quoted
from roost.model.record import SECOND
from roost.model.text import NotText, decode

if TYPE_CHECKING:
    from roost.server.config import JoinConfig, TlsConfig

_HOST_NAME = re.compile(r"(\*\.)?[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*")
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_TLS_FILES = {
    "ca": "The authority that clients trust, in PEM, in place of the cluster's own.",
    "ca-key": "That authority's key, from which the server issues its certificates.",
    "cert": "A ready certificate from that authority. It is read again when it changes.",
    "key": "That certificate's key.",
}
_PASSWORD = "ROOST_STORE_PASSWORD"
_LEASES_S = range(2, 301)  # etcd grants none shorter.


def _name(text: str) -> str:
    try:
        return text if _HOST_NAME.fullmatch(text) else str(ipaddress.ip_address(text))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a host name or an IP address") from None


tls = flags.together(
    click.option("--tls", is_flag=True, help="Serve TLS on loopback too."),
    click.option(
        "--tls-name",
        "tls_names",
        type=_name,
        multiple=True,
        metavar="NAME",
        help="Another name or address by which clients reach the server. May be repeated.",
    ),
    *(click.option(f"--tls-{name}", type=_FILE, help=text) for name, text in _TLS_FILES.items()),
)


def tls_settings(given: dict[str, Any], no_tls: bool) -> "TlsConfig":
    from roost.server.config import TlsConfig

    ca, ca_key, cert, key = (
        path.absolute() if (path := given[f"tls_{name}"]) else None
        for name in ("ca", "ca_key", "cert", "key")
    )
    settings = TlsConfig(
        forced=given["tls"], names=given["tls_names"], ca=ca, ca_key=ca_key, cert=cert, key=key
    )
    if no_tls and settings != TlsConfig():
        raise click.UsageError("--no-tls does not go with --tls or the flags that begin so")
    files = tuple(map(bool, (ca, ca_key, cert, key)))
    if any(files) and files not in ((True, True, False, False), (True, False, True, True)):
        raise click.UsageError("give --tls-ca with --tls-ca-key, or with --tls-cert and --tls-key")
    if cert and settings.names:
        raise click.UsageError("--tls-name cannot add a name to the ready certificate --tls-cert")
    return settings


join = flags.together(
    click.option(
        "--join",
        metavar="TOKEN",
        help="Join the cluster of --server, with a token from `roost join-token create --server`. "
        "Default, with --server: ROOST_JOIN_TOKEN.",
    ),
    click.option(
        "--join-file",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Read the join token from this file.",
    ),
    click.option("--server", metavar="URL[,URL]", help="A server of the cluster to join."),
)


def join_settings(
    given: str | None, file: Path | None, server: str | None, data_dir: Path
) -> "JoinConfig | None":
    from roost.server.config import JoinConfig
    from roost.server.managed.folder import StoreFolder

    if server is None:
        if given is not None or file:
            raise click.UsageError("a join token needs --server, to say which cluster it is for")
        return None
    servers = tuple(map(as_url, server.split(",")))
    if token := node_flags.join_token(given, file):
        return JoinConfig(token, servers)
    if not StoreFolder(data_dir).membership_file.exists():  # Or it would found a cluster.
        raise click.UsageError("--server needs --join, until this server has joined")
    return None


def _advertised(text: str) -> str:
    host, port = host_and_port(text)
    if host in ("0.0.0.0", "::") or not port or "@" in text:
        raise ValueError(f"{quoted(text)} is not an address that others can dial")
    return text


def _lease_s(text: str) -> int:
    seconds, rest = divmod(flags.positive_duration(text), SECOND)
    if rest or seconds not in _LEASES_S:
        raise ValueError(f"{quoted(text)} is not a whole number of seconds from 2s to 5m")
    return seconds


_STORE_OPTIONS = (
    click.option(
        "--store",
        type=parse_store,
        metavar="URL",
        help="Keep the state in an etcd of your own: etcd://HOST:PORT,HOST:PORT[/PREFIX], "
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


def etcd(command: Callable[..., None]) -> Callable[..., None]:
    """The command gets them as `several`: settings of `ServerConfig`, by name."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        details = {name: given.pop(name) for name in list(given) if name.startswith("store_")}
        several = {name: given.pop(name) for name in ("store", "advertise", "leader_timeout_s")}
        if several["store"]:
            several["store"] = _completed(several["store"], **details)
        else:
            for name, value in details.items():
                if value is not None:
                    raise click.UsageError(f"--{name.replace('_', '-')} needs --store")
        command(**given, several={name: value for name, value in several.items() if value})

    return flags.together(*_STORE_OPTIONS)(gathered)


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
        password = decode(file.read_bytes()).rstrip("\r\n") if file else os.getenv(_PASSWORD, "")
        password.encode()
    except (NotText, UnicodeError):
        raise click.UsageError(f"the password in {file or _PASSWORD} is not text") from None
    return password
