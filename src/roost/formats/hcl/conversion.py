"""Types, their constraints such as `list(string)`, and the conversions that HCL makes unasked.

Numbers and bools become strings; strings that spell one become numbers or bools. Collections
convert item by item. `null` belongs to every type, so `convert` and `unify` let it through, while
the `as_...` functions, which want something to work with, refuse it.
"""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from itertools import islice

import msgspec

from roost.formats.hcl.errors import AlreadyReported, HclError
from roost.formats.hcl.limits import Budget
from roost.formats.hcl.numbers import Number, format_number, parse_number
from roost.formats.hcl.syntax import (
    Call,
    Constant,
    Expression,
    ObjectOf,
    Reference,
    TupleOf,
    Unreadable,
)
from roost.formats.hcl.values import Map, Seq, SeqKind, Value, describe, make_set
from roost.model.problem import quoted

_INTEGERS = range(-(2**63), 2**63)


_KEYWORDS = ("string", "number", "bool", "any")
_EXAMPLES = {
    "list": "list(string)",
    "set": "set(string)",
    "map": "map(string)",
    "tuple": "tuple([string, number])",
    "object": "object({ name = string })",
}


class Type(msgspec.Struct, frozen=True):
    kind: str  # any, string, number, bool, or the kind of a collection
    elements: tuple["Type", ...] = ()  # one for a list, set or map; one for each item of a tuple
    attributes: Mapping[str, "Type"] = {}
    optional: frozenset[str] = frozenset()


ANY = Type("any")


def _mismatch(wanted: str, value: Value) -> HclError:
    found = quoted(value) if isinstance(value, str) else describe(value)
    return HclError(f"expected {wanted}, not {found}")


def as_string(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | Fraction):
        return format_number(value)
    raise _mismatch("a string", value)


def as_number(value: Value) -> Number:
    if isinstance(value, str):
        return parse_number(value)
    if isinstance(value, int | Fraction) and not isinstance(value, bool):
        return value
    raise _mismatch("a number", value)


def as_whole_number(value: Value) -> int:
    number = as_number(value)
    if not isinstance(number, int):
        raise HclError(f"expected a whole number, not {float(number)}")
    return number


def as_integer(value: Value) -> int:
    number = as_whole_number(value)
    if number not in _INTEGERS:
        raise HclError(f"{float(number):g} passes the limit of a 64-bit integer")
    return number


def as_bool(value: Value) -> bool:
    if isinstance(value, bool):
        return value
    if isinstance(value, str) and value in ("true", "1", "false", "0"):
        return value in ("true", "1")
    raise _mismatch("true or false", value)


def as_seq(value: Value) -> Seq:
    if isinstance(value, Seq):
        return value
    raise _mismatch("a list", value)


def as_map(value: Value) -> Map:
    if isinstance(value, Map):
        return value
    raise _mismatch("a map", value)


def as_strings(value: Value) -> list[str]:
    return [as_string(item) for item in as_seq(value).items]


def as_pairs(value: Value) -> Iterable[tuple[Value, Value]]:
    """The keys and items that a loop visits. A set's items are their own keys."""
    if isinstance(value, Map):
        return value.items.items()
    if isinstance(value, Seq):
        if value.kind == "set":
            return zip(value.items, value.items, strict=True)
        return enumerate(value.items)
    raise _mismatch("a list or a map to loop over", value)


def type_of(value: Value) -> Type:
    if isinstance(value, Seq):
        items = value.items if value.kind == "tuple" else value.items[:1] or (None,)
        return Type(value.kind, tuple(map(type_of, items)))
    if isinstance(value, Map):
        if value.kind == "map":
            return Type("map", (type_of(next(iter(value.items.values()), None)),))
        return Type("object", attributes={k: type_of(v) for k, v in value.items.items()})
    return ANY if value is None else Type(describe(value).removeprefix("a "))


_PRIMITIVES = {"string": as_string, "number": as_number, "bool": as_bool}


def convert(value: Value, to: Type) -> Value:
    if value is None or to.kind == "any":
        return value
    if to.kind in _PRIMITIVES:
        return _PRIMITIVES[to.kind](value)
    if to.kind == "object":
        return Map(_attributes(as_map(value), to))
    if to.kind == "map":
        pairs = Map((k, _part(k, v, to.elements[0])) for k, v in as_map(value).items.items()).items
        return Map(zip(pairs, unify(list(pairs.values())), strict=True), "map")
    items = as_seq(value).items
    if to.kind == "tuple":
        if len(items) != len(to.elements):
            raise HclError(f"expected a tuple of length {len(to.elements)}, not {len(items)}")
        return Seq(_part(n, item, to.elements[n]) for n, item in enumerate(items))
    same = unify(Seq(_part(n, item, to.elements[0]) for n, item in enumerate(items)).items)
    return make_set(same) if to.kind == "set" else Seq(same, "list")


def _attributes(value: Map, to: Type) -> Iterable[tuple[str, Value]]:
    for name, wanted in to.attributes.items():
        if name not in value.items and name not in to.optional:
            raise HclError(f"the attribute {quoted(name)} is missing")
        yield name, _part(name, value.items.get(name), wanted)


def _part(key: str | int, item: Value, to: Type) -> Value:
    try:
        return convert(item, to)
    except HclError as error:
        place = quoted(key) if isinstance(key, str) else f"item {key}"
        raise HclError(f"{place}: {error.message}") from None


def unify(values: Sequence[Value]) -> Sequence[Value]:
    """The same values, converted to one type that fits them all."""
    present = [value for value in values if value is not None]
    if len(present) < 2:
        return values
    same: Iterable[Value]
    if isinstance(present[0], Seq):
        same = _unify_seqs([as_seq(value) for value in present])
    elif isinstance(present[0], Map):
        same = _unify_maps([as_map(value) for value in present])
    elif any(isinstance(value, str) for value in present):
        same = map(as_string, present)
    else:
        same = map(as_bool if isinstance(present[0], bool) else as_number, present)
    converted = iter(same)
    return [None if value is None else next(converted) for value in values]


def _by_column(rows: Sequence[Iterable[Value]]) -> Iterable[Sequence[Value]]:
    columns = [unify(column) for column in zip(*rows, strict=True)]
    return zip(*columns, strict=True) if columns else [()] * len(rows)


def _unify_seqs(seqs: Sequence[Seq]) -> Sequence[Value]:
    kinds = {seq.kind for seq in seqs}
    if kinds == {"tuple"} and len({len(seq.items) for seq in seqs}) == 1:
        return [Seq(row) for row in _by_column([seq.items for seq in seqs])]
    kind: SeqKind = "set" if "set" in kinds and "list" not in kinds else "list"
    items = iter(unify([item for seq in seqs for item in seq.items]))
    parts = (islice(items, len(seq.items)) for seq in seqs)
    return [make_set(part) if kind == "set" else Seq(part, kind) for part in parts]


def _unify_maps(maps: Sequence[Map]) -> Sequence[Value]:
    keys = maps[0].items.keys()
    if all(each.kind == "object" and each.items.keys() == keys for each in maps):
        rows = _by_column([each.items.values() for each in maps])
        return [Map(zip(keys, row, strict=True)) for row in rows]
    items = iter(unify([item for each in maps for item in each.items.values()]))
    return [Map(((key, next(items)) for key in each.items), "map") for each in maps]


def read_type(expression: Expression, budget: Budget) -> Type:
    budget.spend(3)
    match expression:
        case Reference(name=name, keys=()) if name in _KEYWORDS:
            return Type(name)
        case Call(name="list" | "set" | "map" as kind, arguments=(element,)):
            return Type(kind, (read_type(element, budget),))
        case Call(name="tuple", arguments=(TupleOf(items=items),)):
            return Type("tuple", tuple(read_type(item, budget) for item in items))
        case Call(name="object", arguments=(ObjectOf() as attributes,)):
            return _object_type(attributes, budget)
        case Unreadable():
            raise AlreadyReported
        case Reference(name=name) | Call(name=name) if name in _EXAMPLES:
            raise HclError(f"a {name} type is written like {_EXAMPLES[name]}", expression.at)
        case Reference(name=name) | Call(name=name) if name != "optional":
            choices = (*_KEYWORDS, *_EXAMPLES)
            raise HclError(f"no type {quoted(name)}", expression.at, name=name, choices=choices)
    raise HclError("expected a type without quotes, such as string or list(number)", expression.at)


def _object_type(expression: ObjectOf, budget: Budget) -> Type:
    attributes: dict[str, Type] = {}
    optional = set()
    for key, item in expression.items:
        if not (isinstance(key, Constant) and isinstance(key.value, str)):
            raise HclError("expected the name of an attribute", key.at)
        if isinstance(item, Call) and item.name == "optional":
            if len(item.arguments) != 1:
                raise HclError("optional() takes a type, and no default", item.at)
            optional.add(key.value)
            item = item.arguments[0]
        attributes[key.value] = read_type(item, budget)
    return Type("object", attributes=attributes, optional=frozenset(optional))


def conversion_cost(to: Type) -> int:
    """How many elements one element can become, since absent optional attributes are added."""
    parts = (*to.elements, *to.attributes.values())
    return max(map(conversion_cost, parts), default=1) + len(to.optional)
