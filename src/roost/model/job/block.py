"""The base of every part of a job, and the marks that its settings carry.

A setting is declared once, as a field. Its other names follow from the field's name:

    field                  in a job file       in Nomad's JSON
    min_healthy_time_ns    min_healthy_time    MinHealthyTime

`Hcl(...)` and `msgspec.field(name=...)` state the exceptions. `schema` reads the marks.
"""

from typing import Annotated, TypeVar

import msgspec

_ACRONYMS = frozenset(
    "ca cidr cni cpu csi dns grpc http id iops ip mb numa sds sni tcp tls ttl ui uid url".split()  # noqa: SIM905
)


def _json_name(field: str) -> str:
    words = field.removesuffix("_ns").split("_")
    return "".join(word.upper() if word in _ACRONYMS else word.capitalize() for word in words)


class Block(msgspec.Struct, frozen=True, gc=False, rename=_json_name):
    """An immutable part of a job. It encodes as Nomad's JSON, with every field present.

    A field's default is Nomad's, where that does not depend on the rest of the job. The
    replacement hash leaves out fields at their default, so never change a released one.
    """


class Hcl(msgspec.Struct, frozen=True):
    """The setting's name in a job file, or None if a job file has no name for it."""

    name: str | None


class Label(msgspec.Struct, frozen=True):
    """A job file gives this value as the block's label: the `web` of `group "web" {}`."""

    optional: bool = False


class Deprecated(msgspec.Struct, frozen=True):
    """An older form that is still read. `advice` completes "... is deprecated; "."""

    advice: str


class Nanoseconds(msgspec.Struct, frozen=True):
    """An integer that job files write as a duration, such as "30s"."""


_T = TypeVar("_T")

Duration = Annotated[int, Nanoseconds()]
OptionalDuration = Annotated[int | None, Nanoseconds()]
JsonOnly = Annotated[_T, Hcl(None)]
LabelText = Annotated[str, Label()]
