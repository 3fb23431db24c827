"""The settings of a job that may hold a password, and the job without them.

Nothing tells a password from another value, so a setting is masked for its kind: any map of free
values, and any text that is handed to a program. A new setting of those kinds is masked unasked.
The names in a map stay, and so does what the service catalogue publishes.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from msgspec import json
from msgspec.structs import replace

from roost.model.job.block import Block
from roost.model.job.files import Artifact, Template
from roost.model.job.job import Job
from roost.model.job.schema import Setting, Shape, settings
from roost.model.job.service import Check, Service
from roost.model.stack import SERVICE_META, STACK_META

BlockT = TypeVar("BlockT", bound=Block)

MASK = "<redacted: needs submit-job>"

_PROGRAM_INPUT = ("command", "args")
_SECRET_TEXTS: dict[type[Block], tuple[str, ...]] = {
    Job: ("payload", "dispatch_idempotency_token"),
    Artifact: ("source",),
    Template: ("data",),
    Check: ("path", "body"),
}
_PUBLIC_KEYS = {
    "config": ("image", "ports", "port_map", "network_mode"),
    "meta": (STACK_META, SERVICE_META),
}


def masked(job: Job) -> Job:
    return _mapped(job, lambda _: MASK)


def secrets_of(job: Job) -> list[str]:
    """The values that `masked` hides."""
    found: list[str] = []
    _mapped(job, lambda value: found.append(str(value)))
    return found


def is_masked(job: Job) -> bool:
    """Whether a secret has the mask for its value. Searching the JSON first is much quicker."""
    return MASK.encode() in json.encode(job) and any(MASK in each for each in secrets_of(job))


def _mapped(block: BlockT, hide: Callable[[object], object]) -> BlockT:
    changes = {}
    for setting in _settings_to_visit(type(block)):
        if value := getattr(block, setting.field):
            if setting.block:
                changes[setting.field] = _each(value, lambda inner: _mapped(inner, hide))
            else:
                changes[setting.field] = _hidden(value, hide, _PUBLIC_KEYS.get(setting.field, ()))
    return replace(block, **changes) if changes else block


@cache
def _settings_to_visit(kind: type[Block]) -> tuple[Setting, ...]:
    texts = (*_PROGRAM_INPUT, *_SECRET_TEXTS.get(kind, ()))
    return tuple(
        each
        for each in settings(kind)
        if each.block or each.field in texts or (each.shape is Shape.MAP and kind is not Service)
    )


def _hidden(value: Any, hide: Callable[[object], object], public: tuple[str, ...] = ()) -> Any:
    if isinstance(value, dict):
        return {key: each if key in public else _hidden(each, hide) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_hidden(each, hide) for each in value)
    return value if value in (None, "") or isinstance(value, bool) else hide(value)


def _each(blocks: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(blocks, dict):
        return {label: change(each) for label, each in blocks.items()}
    return tuple(map(change, blocks)) if isinstance(blocks, tuple) else change(blocks)
