"""Where an etcd cluster is, and how to be let in."""

from dataclasses import dataclass, field
from pathlib import Path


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
