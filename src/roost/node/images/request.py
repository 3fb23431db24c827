"""What is asked of the store, what it tells while it works, and why an image could not be had."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Login:
    username: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)


@dataclass(frozen=True)
class Servers:
    """Where a built image is."""

    namespace: str
    read: Callable[[str, int], Awaitable[bytes]] = field(compare=False)
    """Takes a path and an offset. Raises ImageError."""


@dataclass(frozen=True)
class ImageRequest:
    name: str
    """As Docker spells it: `redis`, `ghcr.io/owner/app:1.2` or `app@sha256:...`."""
    digest: str = ""
    """What the name's tag meant earlier. It is fetched, whatever the tag means now."""
    platform: str = ""
    """`OS/ARCHITECTURE[/VARIANT]`, or empty for the node's own."""
    force_pull: bool = False
    login: Login | None = None
    """The job's own. Without one, the node's files are searched."""
    auth_soft_fail: bool = False
    """Go on without a login if the node's files or helpers fail, or their login is refused."""
    archive: Path | None = None
    """A file from `docker save` to take the image from. The caller vouches for the path."""
    timeout_s: float = 300
    servers: Servers | None = None

    @property
    def pinned_name(self) -> str:
        return f"{self.name}@{self.digest}" if self.digest else self.name


@dataclass(frozen=True)
class Progress:
    """Its text is fit for a task event."""

    name: str
    stage: Literal["downloading", "loading", "unpacking"]
    layers_done: int
    layers: int
    bytes_done: int
    bytes: int

    def __str__(self) -> str:
        if self.stage == "unpacking":
            return f"Unpacking {self.name}"
        return (
            f"{self.stage.capitalize()} {self.name}: {self.layers_done} of {self.layers} layers, "
            f"{self.bytes_done / 1e6:.1f} of {self.bytes / 1e6:.1f} MB"
        )


OnProgress = Callable[[Progress], None]


class ImageError(Exception):
    """Its text is fit for a task event: plain words, and never a secret."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        """Whether the same request may succeed later with nothing changed."""


class DiskFull(ImageError):
    def __init__(self) -> None:
        super().__init__("the disk that holds this node's images is full")


class LoginRefused(ImageError):
    """The registry wants a login, or a better one."""
