"""An nftables table as a value, and the transaction that leads from one to the next.

Only the chains and elements that differ are sent. Each load leaves a checksum in the table,
which the next one deletes. So a change fails as a whole if the table is not the one that was last
loaded, as when a firewall has put back a copy that it had saved.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from zlib import crc32


class Chain(NamedTuple):
    rules: tuple[str, ...]
    hook: str = ""  # Such as "type nat hook output priority -100;". It never changes.


class Elements(NamedTuple):
    kind: str  # "set" or "map".
    declaration: str  # It never changes.
    values: Mapping[str, str]  # By key. Those of a set are empty.


@dataclass(frozen=True)
class Ruleset:
    chains: Mapping[str, Chain]
    sets: Mapping[str, Elements]

    @cached_property
    def all_sets(self) -> dict[str, Elements]:
        checksum = str(crc32(repr(self).encode()))
        return {**self.sets, "checksum": Elements("set", "type mark;", {checksum: ""})}


def removal(table: str) -> str:
    """Succeeds whether or not the table is there."""
    return f"table ip {table}\ndelete table ip {table}\n"


def replacement(table: str, ruleset: Ruleset) -> str:
    commands = _commands(f"ip {table}", {}, {}, ruleset)
    return f"{removal(table)}add table ip {table}\n" + "\n".join(commands) + "\n"


def change(table: str, old: Ruleset, new: Ruleset) -> str:
    return "\n".join(_commands(f"ip {table}", old.chains, old.all_sets, new)) + "\n"


def braces(elements: Iterable[object]) -> str:
    return "{ " + ", ".join(map(str, elements)) + " }"


def _commands(
    table: str, chains: Mapping[str, Chain], sets: Mapping[str, Elements], new: Ruleset
) -> Iterator[str]:
    """Whatever is referred to comes first, and goes last."""
    changed = {name: each for name, each in new.chains.items() if each != chains.get(name)}
    unused = [name for name in chains if name not in new.chains]
    for name, chain in changed.items():
        if name not in chains:
            yield f"add chain {table} {name} {braces([chain.hook]) if chain.hook else ''}"
    yield from (f"flush chain {table} {name}" for name in (*changed, *unused) if name in chains)
    for name, each in new.all_sets.items():
        if name not in sets:
            yield f"add {each.kind} {table} {name} {braces([each.declaration])}"
        yield from _elements(f"{table} {name}", sets[name].values if name in sets else {}, each)
    for name, chain in changed.items():
        yield from (f"add rule {table} {name} {rule}" for rule in chain.rules)
    for name, each in sets.items():
        if name not in new.all_sets:
            yield f"delete {each.kind} {table} {name}"
    yield from (f"delete chain {table} {name}" for name in unused)


def _elements(place: str, old: Mapping[str, str], new: Elements) -> Iterator[str]:
    if gone := [key for key, value in old.items() if new.values.get(key) != value]:
        yield f"delete element {place} {braces(gone)}"
    if added := [(key, value) for key, value in new.values.items() if old.get(key) != value]:
        yield f"add element {place} {braces(f'{k} : {v}' if v else k for k, v in added)}"
