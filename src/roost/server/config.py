"""How a server is set up."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

from roost.journal.etcd.config import EtcdConfig
from roost.model.credentials import JoinToken
from roost.model.record import SECOND


@dataclass(frozen=True, kw_only=True)
class TlsConfig:
    """With no files, the cluster's own authority is used."""

    forced: bool = False  # Even on loopback. Any other setting implies it.
    names: tuple[str, ...] = ()  # For the certificate, beside those that the server knows.
    ca: Path | None = None
    ca_key: Path | None = None
    cert: Path | None = None
    key: Path | None = None


@dataclass(frozen=True)
class JoinConfig:
    token: JoinToken = field(repr=False)
    servers: tuple[str, ...]  # The URLs of any that are in the cluster.


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    host: str
    port: int
    data_dir: Path
    token: str | None = field(default=None, repr=False)  # Taken at the first start only.
    heartbeat_timeout_ns: int = 20 * SECOND
    cluster_range: str | None = None  # Likewise taken at the first start only.
    store: EtcdConfig | None = None  # In place of the data folder's own journal.
    join: JoinConfig | None = None
    advertise: str | None = None  # The HOST:PORT at which others reach it, if not where it listens.
    leader_timeout_s: int = 3
    no_tls: bool = False
    tls: TlsConfig = field(default_factory=TlsConfig)
    key_file: Path | None = None  # Wraps the keys of variables, in place of the data folder's own.

    def wants_tls(self, listen_ip: str) -> bool:
        is_local = ipaddress.ip_address(listen_ip).is_loopback
        return not self.no_tls and (not is_local or self.tls != TlsConfig())
