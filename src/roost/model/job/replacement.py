"""Which changes to a job replace an allocation. Every other change is made in place.

The digest is stored with allocations, so an upgrade must not change it. It leaves out settings at
their default, which lets a release add one. Anything else that would change the digest of an
unchanged job needs a new `_VERSION`.

A task's `image_digest` is left out, since it may only record what runs. `core.images` weighs it.
"""

import hashlib
from functools import cache
from typing import Any

import msgspec

from roost.model.job.block import Block
from roost.model.job.credentials import Consul
from roost.model.job.group import Group
from roost.model.job.job import Job
from roost.model.job.network import Port
from roost.model.job.placement import Logs, Resources
from roost.model.job.policies import RestartPolicy
from roost.model.job.schema import Setting, Shape, settings
from roost.model.job.service import Service
from roost.model.job.task import Task

_VERSION = 1

# Of these blocks, only the settings named count. A block that is not listed counts as a whole.
_REPLACING: dict[type[Block], set[str]] = {
    Group: {"networks", "volumes", "ephemeral_disk", "restart", "services", "consul"},
    Task: {
        "driver", "user", "config", "env", "resources", "restart", "logs", "templates", "artifacts",
        "volume_mounts", "csi_plugin", "identity", "identities", "vault", "consul", "secrets",
    },
    Resources: {
        "cpu", "cores", "memory_mb", "memory_max_mb", "secrets_mb", "networks", "devices", "numa",
    },
    Port: {"label", "value", "to", "host_network", "ignore_collision", "count"},
    RestartPolicy: {"render_templates"},
    Logs: {"disabled"},
    Service: {"connect"},
    Consul: {"namespace", "cluster", "partition"},
}  # fmt: skip


def replacement_hash(job: Job, group: Group) -> str:
    """An allocation of `group` is updated in place for as long as this stays the same."""
    tasks = {task.name: task_hash(job, group, task) for task in group.tasks}
    return _digest([_essence(group), tasks])


def task_hash(job: Job, group: Group, task: Task) -> str:
    """One task's part in `replacement_hash`."""
    return _digest([_essence(task), job.meta | group.meta | task.meta])


def _digest(value: object) -> str:
    encoded = msgspec.json.encode(value, order="sorted")
    return f"{_VERSION}:{hashlib.sha256(encoded).hexdigest()[:32]}"


def _essence(block: Block) -> dict[str, Any]:
    """The settings that count and are not at their default."""
    essence = {}
    for setting in _counted(type(block)):
        value = getattr(block, setting.field)
        if value == setting.default:
            continue
        if setting.block is None:
            essence[setting.json] = value
        elif nested := _nested_essences(setting, value):
            essence[setting.json] = nested
    return essence


@cache
def _counted(block: type[Block]) -> tuple[Setting, ...]:
    named = _REPLACING.get(block)
    return tuple(each for each in settings(block) if named is None or each.field in named)


def _nested_essences(setting: Setting, value: Any) -> list[Any]:
    if setting.shape is Shape.MAP:
        return [(name, _essence(value[name])) for name in sorted(value)]
    essences = [_essence(block) for block in (value if setting.shape is Shape.LIST else [value])]
    # A listed block that sets nothing which counts is as good as absent.
    return [each for each in essences if each or setting.block not in _REPLACING]
