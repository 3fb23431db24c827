"""The base of every record, and the units that records use."""

import msgspec

from roost.model.units import HOUR, MILLISECOND, MINUTE, SECOND

__all__ = ["HOUR", "MILLISECOND", "MINUTE", "SECOND", "Record", "Stored"]


class Record(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """An immutable value. Times are nanoseconds since the epoch, and durations nanoseconds.

    Records hold no cycles, so the garbage collector need not walk them. A field at its default is
    not stored, which makes a released default part of the stored format: never change one.
    """


class Stored(Record, frozen=True, kw_only=True):
    """A row of one of the state's tables."""

    create_index: int
    modify_index: int
    create_ns: int
    modify_ns: int
