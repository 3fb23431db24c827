"""Where an etcd cluster is, and how to be let in."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import IPv6Address
from pathlib import Path

_HOST = r"\[(?P<ipv6>[^]]+)\]|[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?"
_ENDPOINT = re.compile(rf"(?P<host>{_HOST})(:(?P<port>[0-9]{{1,5}}))?")
_PREFIX = re.compile(r"(/[A-Za-z0-9_.-]+)+")
_DEFAULT_PORT = 2379


@dataclass(frozen=True, kw_only=True)
class EtcdConfig:
    endpoints: tuple[str, ...]  # Each is HOST:PORT.
    prefix: str = "/roost"
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    user: str = ""
    password: str = field(default="", repr=False)
    is_managed: bool = False  # The one endpoint is a member that this server runs itself.

    @property
    def url(self) -> str:
        return f"{'etcds' if self.tls else 'etcd'}://{','.join(self.endpoints)}{self.prefix}"


def parse_store(url: str) -> EtcdConfig:
    """Raises ValueError, whose text repeats nothing that could be a password."""
    if "@" in url or "?" in url:
        raise ValueError("it takes no user, password or query; see --store-user")
    scheme, _, rest = url.partition("://")
    if scheme not in ("etcd", "etcds") or not rest:
        raise ValueError("write it as etcd://HOST:PORT,HOST:PORT[/PREFIX], or etcds:// for TLS")
    if "://" in rest:
        raise ValueError(f"write {scheme}:// once, and then HOST:PORT,HOST:PORT")
    hosts, _, path = rest.partition("/")
    prefix = f"/{path}".rstrip("/") or EtcdConfig.prefix
    if not _PREFIX.fullmatch(prefix):
        raise ValueError(f'the prefix "{prefix}" may have only letters, digits and "_.-/"')
    endpoints = dict.fromkeys(_endpoint(each) for each in hosts.split(","))
    return EtcdConfig(endpoints=tuple(endpoints), prefix=prefix, tls=scheme == "etcds")


def _endpoint(text: str) -> str:
    match = _ENDPOINT.fullmatch(text.strip())
    if match and 0 < (port := int(match["port"] or _DEFAULT_PORT)) < 2**16:
        with suppress(ValueError):
            if match["ipv6"]:
                IPv6Address(match["ipv6"])
            return f"{match['host']}:{port}"
    raise ValueError(f'"{text}" is not HOST:PORT')
