"""The flags of `roost server` that are about TLS."""

import ipaddress
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roost.cli import flags
from roost.model.problem import quoted

if TYPE_CHECKING:
    from roost.server.config import TlsConfig


_HOST_NAME = re.compile(r"(\*\.)?[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*")
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_FILES = {
    "ca": "The authority that clients trust, in PEM, in place of the cluster's own.",
    "ca-key": "That authority's key, from which the server issues its certificates.",
    "cert": "A ready certificate from that authority. It is read again when it changes.",
    "key": "That certificate's key.",
}


def _name(text: str) -> str:
    try:
        return text if _HOST_NAME.fullmatch(text) else str(ipaddress.ip_address(text))
    except ValueError:
        raise ValueError(f"{quoted(text)} is not a host name or an IP address") from None


tls_flags = flags.together(
    click.option("--tls", is_flag=True, help="Serve TLS on loopback too."),
    click.option(
        "--tls-name",
        "tls_names",
        type=_name,
        multiple=True,
        metavar="NAME",
        help="Another name or address by which clients reach the server. May be repeated.",
    ),
    *(click.option(f"--tls-{name}", type=_FILE, help=text) for name, text in _FILES.items()),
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
