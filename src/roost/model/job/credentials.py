"""How a task proves who it is, and where its secrets come from."""

from typing import Annotated, Any

from msgspec import field

from roost.model.job.block import (
    Block,
    Deprecated,
    Duration,
    Hcl,
    LabelText,
)


class Identity(Block, frozen=True, kw_only=True):
    name: str = ""
    audience: Annotated[tuple[str, ...], Hcl("aud")] = ()
    change_mode: str = ""
    change_signal: str = ""
    env: bool = False
    file: bool = False
    filepath: str = ""
    service_name: str = ""
    ttl_ns: Duration = 0


class Vault(Block, frozen=True, kw_only=True):
    role: str = ""
    namespace: str = ""
    cluster: str = "default"
    env: bool = True
    disable_file: bool = False
    change_mode: str = "restart"
    change_signal: str = "SIGHUP"
    allow_token_expiration: bool = False
    policies: Annotated[tuple[str, ...], Deprecated("use role")] = ()


class Consul(Block, frozen=True, kw_only=True):
    namespace: str = ""
    cluster: str = "default"
    partition: str = ""


class Secret(Block, frozen=True, kw_only=True):
    name: LabelText = ""
    provider: str = ""
    path: str = ""
    config: dict[str, Any] = field(default_factory=dict)
    env: dict[str, str] = field(default_factory=dict)
