"""Files that are put into a task's folder before it starts."""

from typing import Annotated

from msgspec import field

from roost.model.job.block import (
    Block,
    Deprecated,
    Duration,
    OptionalDuration,
)
from roost.model.record import SECOND


class Artifact(Block, frozen=True, kw_only=True):
    source: str = field(default="", name="GetterSource")
    destination: str = field(default="local/", name="RelativeDest")
    mode: str = field(default="any", name="GetterMode")
    options: dict[str, str] = field(default_factory=dict, name="GetterOptions")
    headers: dict[str, str] = field(default_factory=dict, name="GetterHeaders")
    insecure: bool = field(default=False, name="GetterInsecure")
    chown: bool = False


class ChangeScript(Block, frozen=True, kw_only=True):
    command: str = ""
    args: tuple[str, ...] = ()
    timeout_ns: Duration = 5 * SECOND
    fail_on_error: bool = False


class Wait(Block, frozen=True, kw_only=True):
    min_ns: OptionalDuration = None
    max_ns: OptionalDuration = None


class Template(Block, frozen=True, kw_only=True):
    source: str = field(default="", name="SourcePath")
    destination: str = field(default="", name="DestPath")
    data: str = field(default="", name="EmbeddedTmpl")
    change_mode: str = "restart"
    change_signal: str = ""
    change_script: ChangeScript | None = None
    once: bool = False
    splay_ns: Duration = 5 * SECOND
    perms: str = "0644"
    uid: int | None = field(default=None, name="Uid")
    gid: int | None = None
    left_delimiter: str = field(default="{{", name="LeftDelim")
    right_delimiter: str = field(default="}}", name="RightDelim")
    env: bool = field(default=False, name="Envvars")
    wait: Wait | None = None
    error_on_missing_key: bool = field(default=False, name="ErrMissingKey")
    vault_grace_ns: Annotated[Duration, Deprecated("remove it")] = 0


class DispatchPayload(Block, frozen=True, kw_only=True):
    file: str = ""
