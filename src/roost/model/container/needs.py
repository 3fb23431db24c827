"""What a container needs its node's operator to allow.

Placement judges a `config` whose references are yet to be filled in, and the node judges it again.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from msgspec import msgpack

from roost.model.allowances import Need
from roost.model.container.capabilities import IMAGE_CAPABILITIES
from roost.model.container.fields import Fields
from roost.model.container.settings import ContainerSettings, read_settings
from roost.model.job import Task


def needs_of_task(task: Task) -> list[Need]:
    """Without those that rest on a reference."""
    return list(_settled_needs(msgpack.encode(task.config))) if task.runs_image else []


@lru_cache(maxsize=1024)  # Placement asks at every pass, and reading a config is slow.
def _settled_needs(config: bytes) -> tuple[Need, ...]:
    return tuple(each for each in _needs_of_config(msgpack.decode(config)) if "${" not in each.what)


def needs_as_written(task: Task) -> list[Need]:
    return list(_needs_of_config(task.config)) if task.runs_image else []


def _needs_of_config(config: dict[str, Any]) -> Iterator[Need]:
    return needs(read_settings(Fields(config, is_filled=False)))


def needs(settings: ContainerSettings) -> Iterator[Need]:
    powers = settings.powers
    if not (powers.filters_calls and powers.masks_paths):
        yield Need("privileged")
        return
    if powers.host_namespaces:
        yield Need("host-namespaces")
    for name in sorted(powers.capabilities - IMAGE_CAPABILITIES):
        yield Need("capability", name)
    for device in powers.devices:
        if device.source:
            yield Need("device", device.source)
    for mount in settings.mounts:
        if mount.kind == "host":
            if not (need := Need("host-path", mount.source, mount.read_only)).is_public:
                yield need
        elif mount.kind == "remote":
            yield Need("remote-volumes")
