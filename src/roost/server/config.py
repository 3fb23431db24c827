"""How a server is set up."""

from dataclasses import dataclass, field
from pathlib import Path

from roost.model.record import SECOND


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    host: str
    port: int
    data_dir: Path
    token: str | None = field(default=None, repr=False)  # Taken at the first start only.
    heartbeat_timeout_ns: int = 20 * SECOND
    cluster_range: str | None = None  # Likewise taken at the first start only.
    no_tls: bool = False
    key_file: Path | None = None  # Wraps the keys of variables, in place of the data folder's own.
