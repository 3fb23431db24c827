"""An image that is ready to run, and the settings that it was built with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from roost.node.images.request import ImageError


class Healthcheck(msgspec.Struct, frozen=True, rename="pascal"):
    """Zero or empty means that the image leaves it to the default."""

    test: tuple[str, ...] = ()
    """`NONE`; `CMD` and a program's arguments; or `CMD-SHELL` and a line."""
    interval_ns: int = msgspec.field(default=0, name="Interval")
    timeout_ns: int = msgspec.field(default=0, name="Timeout")
    start_period_ns: int = msgspec.field(default=0, name="StartPeriod")
    start_interval_ns: int = msgspec.field(default=0, name="StartInterval")
    retries: int = 0


class ImageConfig(msgspec.Struct, frozen=True, rename="pascal"):
    entrypoint: tuple[str, ...] = ()
    cmd: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """Each is `NAME=VALUE`."""
    user: str = ""
    working_dir: str = ""
    stop_signal: str = ""
    shell: tuple[str, ...] = ()
    """What runs a `CMD-SHELL` check, if not `/bin/sh -c`."""
    volumes: tuple[str, ...] = ()
    healthcheck: Healthcheck | None = None
    exposed_ports: dict[str, Any] = {}

    @property
    def lowest_port(self) -> int:
        """Of TCP. 0 if it exposes none."""
        numbers = (each.removesuffix("/tcp") for each in self.exposed_ports)
        return min((int(each) for each in numbers if each.isdecimal() and len(each) < 6), default=0)

    @property
    def environment(self) -> dict[str, str]:
        return dict(entry.split("=", 1) for entry in self.env if "=" in entry)


@dataclass(frozen=True)
class Image:
    id: str
    """The digest of its configuration, as in Docker. It names the content."""
    digest: str
    """The digest of the manifest or index that its name led to."""
    root: Path
    """Shared by every task that runs it, so never to be written."""
    config: ImageConfig
    note: str = ""
    """Something that the task's owner should be told, such as that this copy may be stale."""


def read_config(settings: dict[str, Any]) -> ImageConfig:
    """Reads the `config` member of an image's configuration."""
    settings = _without_nulls(settings)
    if isinstance(settings.get("Volumes"), dict):
        settings["Volumes"] = list(settings["Volumes"])
    if isinstance(settings.get("Healthcheck"), dict):
        settings["Healthcheck"] = _without_nulls(settings["Healthcheck"])
    for key in ("Entrypoint", "Cmd", "Shell"):
        if isinstance(settings.get(key), str):
            settings[key] = [settings[key]]
    try:
        return msgspec.convert(settings, ImageConfig)
    except msgspec.ValidationError as error:
        raise ImageError(f"its configuration is not valid: {error}") from None


def _without_nulls(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}
