"""Functions of lists, sets and maps.

Whether a result is a tuple or a list, an object or a map, follows Nomad, since `==` can tell.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from roost.formats.hcl.conversion import (
    as_integer,
    as_map,
    as_number,
    as_seq,
    as_string,
    as_strings,
    unify,
)
from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.functions.signature import Function, as_is
from roost.formats.hcl.functions.strings import reverse_text
from roost.formats.hcl.limits import MAX_RANGE
from roost.formats.hcl.numbers import Number, rounded
from roost.formats.hcl.values import Map, Seq, Value, describe, equal, make_set, to_json
from roost.model.problem import quoted


def _as_ordered(value: Value) -> Seq:
    seq = as_seq(value)
    if seq.kind == "set":
        raise HclError("expected a list, not a set; sort() or flatten() makes a list of one")
    return seq


def _as_alike(value: Value) -> Sequence[Value]:
    """A list's items, converted to one type."""
    return unify(as_seq(value).items)


def _length(value: Value) -> int:
    if not isinstance(value, Seq | Map):
        hint = "; strlen() measures a string" if isinstance(value, str) else ""
        raise HclError(f"expected a list or a map, not {describe(value)}{hint}")
    return len(value.items)


def _chunklist(items: Sequence[Value], length: int) -> Seq:
    if length < 0:
        raise HclError("the size of a chunk cannot be negative")
    length = length or len(items) or 1
    return Seq((Seq(items[n : n + length], "list") for n in range(0, len(items), length)), "list")


def _coalesce(*values: Value) -> Value:
    for value in unify(values):
        if value is not None:
            return value
    raise HclError("every argument is null")


def _coalescelist(*values: Value) -> Value:
    for value in values:
        if value is not None and _as_ordered(value).items:
            return value
    raise HclError("every list is empty")


def _compact(seq: Seq) -> Seq:
    return Seq((as_string(item) for item in seq.items if item is not None and item != ""), "list")


def _concat(*seqs: Seq) -> Seq:
    items = [item for seq in seqs for item in seq.items]
    if any(seq.kind == "tuple" for seq in seqs):
        return Seq(items)
    try:
        return Seq(unify(items), "list")
    except HclError:
        return Seq(items)


def _contains(seq: Seq, wanted: Value) -> bool:
    if isinstance(wanted, str):
        return wanted in seq.items
    return any(equal(item, wanted) for item in seq.items)


def _distinct(items: Sequence[Value]) -> Seq:
    return Seq({to_json(item): item for item in items}.values(), "list")


def _element(seq: Seq, position: int) -> Value:
    if not seq.items:
        raise HclError("the list is empty")
    return seq.items[position % len(seq.items)]


def _index(collection: Value, key: Value) -> Value:
    if isinstance(collection, Map):
        return _lookup(collection, as_string(key))
    items, position = _as_ordered(collection).items, as_integer(key)
    if not 0 <= position < len(items):
        raise HclError(f"no item {position} in a list of {len(items)}")
    return items[position]


def _leaves(seq: Seq) -> Iterator[Value]:
    for item in seq.items:
        if isinstance(item, Seq):
            yield from _leaves(item)
        else:
            yield item


def _lookup(mapping: Map, key: str, *default: Value) -> Value:
    if key in mapping.items:
        return mapping.items[key]
    if not default:
        raise HclError(f"no key {quoted(key)}", name=key, choices=mapping.items.keys())
    sample = next(iter(mapping.items.values()), None)
    if mapping.kind == "map" and isinstance(sample, str) and default[0] is not None:
        return as_string(default[0])
    return default[0]


def _keys(mapping: Map) -> Seq:
    return Seq(mapping.items, "list" if mapping.kind == "map" else "tuple")


def _values(mapping: Map) -> Seq:
    return Seq(mapping.items.values(), "list" if mapping.kind == "map" else "tuple")


def _merge(*values: Value) -> Map:
    maps = [as_map(value) for value in values if value is not None]
    pairs = [pair for each in maps for pair in each.items.items()]
    alike = {each.kind for each in maps} == {"map"} and len({describe(v) for _, v in pairs}) < 2
    return Map(pairs, "map" if alike else "object")


def _range(*bounds: Number) -> Seq:
    start, end = (0, bounds[0]) if len(bounds) == 1 else bounds[:2]
    step = bounds[2] if len(bounds) == 3 else -1 if end < start else 1
    if step == 0 or (end - start) * step < 0:
        raise HclError("this step never reaches the end")
    return Seq(_counting(start, end, step), "list")


def _counting(number: Number, end: Number, step: Number) -> Iterator[Number]:
    for _ in range(MAX_RANGE + 1):
        if number >= end if step > 0 else number <= end:
            return
        yield number
        number = rounded(number + step)
    raise LimitExceeded(f"range() passes the limit of {MAX_RANGE:,} numbers")


def _reverse(value: Value) -> Value:
    if isinstance(value, Seq):
        return Seq(reversed(value.items), "tuple" if value.kind == "tuple" else "list")
    return reverse_text(as_string(value))


def _alike_sets(seqs: Iterable[Seq]) -> list[Seq]:
    return [as_seq(each) for each in unify([make_set(unify(seq.items)) for seq in seqs])]


def _setintersection(*seqs: Seq) -> Seq:
    first, *others = _alike_sets(seqs)
    shared = {to_json(item): item for item in first.items}
    for other in others:
        shared = {key: shared[key] for key in map(to_json, other.items) if key in shared}
    return make_set(shared.values())


def _setunion(*seqs: Seq) -> Seq:
    return make_set(item for each in _alike_sets(seqs) for item in each.items)


def _setproduct(*seqs: Seq) -> Seq:
    rows = Seq(map(Seq, itertools.product(*(unify(seq.items) for seq in seqs))), "list")
    return make_set(rows.items) if any(seq.kind == "set" for seq in seqs) else rows


def _slice(seq: Seq, start: int, end: int) -> Seq:
    if not 0 <= start <= end <= len(seq.items):
        raise HclError(f"cannot take items {start} to {end} of a list of {len(seq.items)}")
    return Seq(seq.items[start:end], seq.kind)


def _zipmap(keys: list[str], values: Seq) -> Map:
    if len(keys) != len(values.items):
        raise HclError(f"there are {len(keys)} keys but {len(values.items)} values")
    return Map(zip(keys, values.items, strict=True), "map" if values.kind == "list" else "object")


FUNCTIONS = {
    "chunklist": Function(_chunklist, _as_alike, as_integer),
    "coalesce": Function(_coalesce, as_is, rest=as_is),
    "coalescelist": Function(_coalescelist, as_is, rest=as_is, cost=0),
    "compact": Function(_compact, as_seq),
    "concat": Function(_concat, _as_ordered, rest=_as_ordered),
    "contains": Function(_contains, as_seq, as_is),
    "distinct": Function(_distinct, _as_alike, cost=3),
    "element": Function(_element, _as_ordered, as_integer, cost=0),
    "flatten": Function(lambda seq: Seq(_leaves(seq)), as_seq),
    "index": Function(_index, as_is, as_is, cost=0),
    "keys": Function(_keys, as_map),
    "length": Function(_length, as_is, cost=0),
    "lookup": Function(_lookup, as_map, as_string, optional=[as_is], cost=0),
    "merge": Function(_merge, rest=as_is),
    "range": Function(_range, as_number, optional=[as_number, as_number]),
    "reverse": Function(_reverse, as_is, cost=10),
    "setintersection": Function(_setintersection, as_seq, rest=as_seq, cost=8),
    "setproduct": Function(_setproduct, as_seq, as_seq, rest=as_seq, cost=3),
    "setunion": Function(_setunion, as_seq, rest=as_seq, cost=8),
    "slice": Function(_slice, _as_ordered, as_integer, as_integer),
    "sort": Function(lambda strings: Seq(sorted(strings), "list"), as_strings),
    "values": Function(_values, as_map),
    "zipmap": Function(_zipmap, as_strings, _as_ordered),
}
