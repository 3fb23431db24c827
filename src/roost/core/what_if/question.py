"""What may be asked, and the nodes that it comes down to."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from roost.core.commands.nodes import known_node
from roost.core.workspace import Workspace
from roost.model.commands import NotFound, Refused
from roost.model.encryption import stand_in_key
from roost.model.job import Job
from roost.model.node import DrainSpec, Fingerprint, Node
from roost.model.problem import quoted
from roost.model.record import HOUR, Record

MOST_ADDED = 1000
USUAL_DRAIN = DrainSpec(deadline_ns=HOUR)  # As `roost node drain` asks for.
_VALUES_NAMED = 8


class Addition(NamedTuple):
    like: str  # A node's id.
    number: int


class Question(Record, frozen=True, kw_only=True):
    drain: tuple[str, ...] = ()
    drain_spec: DrainSpec = USUAL_DRAIN
    lose: tuple[str, ...] = ()
    lose_where: dict[str, str] = {}  # The nodes that have all of these values.
    add: tuple[Addition, ...] = ()
    job: Job | None = None
    any_one_node: bool = False  # Asked of the cluster as the rest would leave it.

    @property
    def changes_something(self) -> bool:
        return bool(self.drain or self.lose or self.lose_where or self.add or self.job)


def check(question: Question) -> None:
    if not (question.changes_something or question.any_one_node):
        raise Refused("the question is empty: give Drain, Lose, LoseWhere, Add, Job or AnyOneNode")
    if any(each.number < 1 for each in question.add):
        raise Refused("the Count of nodes to add must be 1 or more")
    if sum(each.number for each in question.add) > MOST_ADDED:
        raise Refused(f"the nodes to add are over the limit of {MOST_ADDED:,}")


def known_nodes(work: Workspace, node_ids: Sequence[str]) -> list[Node]:
    return [known_node(work, each) for each in dict.fromkeys(node_ids)]


def nodes_where(work: Workspace, wanted: Mapping[str, str]) -> list[Node]:
    """None if nothing is wanted. To match none is an error, since it is most likely a typo."""
    found = list(work.nodes) if wanted else []
    for number, (key, value) in enumerate(wanted.items()):
        values = sorted({v for each in found if (v := each.fingerprint.lookup(key)) is not None})
        if value not in values:
            which = "no node that matches the rest" if number else "no node"
            raise NotFound(f"{which} has {quoted(key)} = {quoted(value)}; {_hint(values)}")
        found = [each for each in found if each.fingerprint.lookup(key) == value]
    return found


def _hint(values: Sequence[str]) -> str:
    if not values:
        return "none has that key at all. Keys look like meta.rack, attr.os.name or node.datacenter"
    more = f" and {len(values) - _VALUES_NAMED} more" if len(values) > _VALUES_NAMED else ""
    return f"its values are {', '.join(map(quoted, values[:_VALUES_NAMED]))}{more}"


def newcomers(work: Workspace, additions: Sequence[Addition]) -> Iterator[Fingerprint]:
    models = [known_node(work, each.like) for each in additions for _ in range(each.number)]
    for number, model in enumerate(models, 1):
        like, name = model.fingerprint, f"new-{number}"
        attributes, meta = _made_unique(like.attributes, name), _made_unique(like.meta, name)
        key = like.wireguard_key and stand_in_key(name)
        yield replace(
            like, id=work.new_id(), name=name, attributes=attributes, meta=meta, wireguard_key=key
        )


def _made_unique(values: Mapping[str, str], name: str) -> dict[str, str]:
    return {key: name if key.startswith("unique.") else value for key, value in values.items()}
