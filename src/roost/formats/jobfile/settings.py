"""Turns an attribute's value into the JSON that its setting takes."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from roost.formats.hcl.conversion import as_bool, as_integer, as_map, as_seq, as_string, as_strings
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.values import Map, Seq, Value
from roost.model.duration import parse_duration
from roost.model.job.schema import Setting, Shape
from roost.model.problem import quoted


def free_form(value: Value) -> Any:
    if isinstance(value, Seq):
        return [free_form(item) for item in value.items]
    if isinstance(value, Map):
        return {key: free_form(item) for key, item in value.items.items()}
    if isinstance(value, Fraction) or (isinstance(value, int) and value.bit_length() > 63):
        return float(value)
    return value


CONVERTERS: dict[type, Callable[[Value], Any]] = {
    str: as_string,
    int: as_integer,
    bool: as_bool,
    list: as_strings,
    object: free_form,
}


def setting_value(setting: Setting, value: Value) -> Any:
    convert = _duration if setting.is_duration else CONVERTERS[setting.item]
    if setting.shape is Shape.LIST:
        return [convert(item) for item in as_seq(value).items]
    if setting.shape is Shape.MAP:
        return {key: _entry(key, item, convert) for key, item in as_map(value).items.items()}
    return convert(value)


def _entry(key: str, item: Value, convert: Callable[[Value], Any]) -> Any:
    try:
        return convert(item)
    except HclError as error:
        raise HclError(f"{quoted(key)}: {error.message}") from None


def _duration(value: Value) -> int:
    """Text such as "30s", or a number of nanoseconds."""
    if isinstance(value, int | Fraction):
        return as_integer(value)
    try:
        return parse_duration(as_string(value))
    except ValueError as error:
        raise HclError(str(error)) from None
