"""A rebalance's moves, worked out on the draft, which is then put back as it was.

A search says where replicas should end up. A rehearsal then makes those moves as the scheduler
will, to find which must wait for room that others leave. Moves that an operator has seen are only
rehearsed, so that none is added or changed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from roost.core import failures
from roost.core.place.placer import Ask, Placer
from roost.core.preview import discarded
from roost.core.rebalance.levels import LEVELLINGS, Levels
from roost.core.rebalance.movable import (
    destination_objection,
    group_objection,
    replica_objection,
)
from roost.core.rebalance.search import GroupSearch
from roost.core.slices import Sliced
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation, Move
from roost.model.registration import JobVersion
from roost.state.tables import Batch, Tables

GroupKey = tuple[str, str]  # A job's key, and the group's name.


class Proposal(NamedTuple):
    replica: Allocation
    move: Move


class LeftAlone(NamedTuple):
    job: str
    group: str
    text: str


class Plan(NamedTuple):
    moves: list[Proposal]
    dropped: list[Proposal]  # Each move says why.
    left_alone: list[LeftAlone]


def plan_on_copy(snapshot: Batch, jobs: Iterable[str], now_ns: int) -> Sliced[Plan]:
    """A search takes seconds in a large cluster, and real steps may run between these slices."""
    work = Workspace(Tables(), Random(f"rebalance, at {snapshot.last_index}"))
    yield from work.load(snapshot)
    return (yield from plan_moves(work, jobs, now_ns))


def plan_moves(work: Workspace, jobs: Iterable[str], now_ns: int) -> Sliced[Plan]:
    left_alone: list[LeftAlone] = []
    movable: dict[GroupKey, list[Allocation]] = {}
    with discarded(work, now_ns):
        for version in filter(None, map(work.current_version, sorted(jobs))):
            yield
            movable |= _movable(work, version, left_alone)
        yield from _reserve_for_waiting_moves(work)
        yield from _search(work, movable)
        wanted = [each for replicas in movable.values() for each in _net_moves(work, replicas)]
    plan = yield from rehearse(work, wanted, now_ns)
    return plan._replace(left_alone=left_alone)


def rehearse(work: Workspace, wanted: Iterable[Proposal], now_ns: int) -> Sliced[Plan]:
    """Give each move the first round in which it fits, or the reason why it is dropped."""
    plan = Plan([], [], [])
    with discarded(work, now_ns):
        waiting = yield from _still_possible(work, wanted, plan.dropped)
        yield from _reserve_for_waiting_moves(work)
        number = 0
        while made := (yield from _play_round(work, waiting, number)):
            plan.moves.extend(made)
            number += 1
        for (_, name), proposals in waiting.items():
            for replica, move in proposals:
                yield
                placer = Placer(work, work.versions[replica.job_index], name)
                misfit = placer.misfit(Ask.to_move(replica, move.node_id))
                plan.dropped.append(_dropped(replica, move, misfit))
    return plan


def _movable(
    work: Workspace, version: JobVersion, left_alone: list[LeftAlone]
) -> dict[GroupKey, list[Allocation]]:
    movable = {}
    for group in version.spec.groups:
        key = version.job, group.name
        live = sorted((a for a in work.holders_in_group[key] if a.live), key=lambda a: a.slot)
        if not live:
            continue
        objection = group_objection(work, version, group)
        if any(each.is_leaving for each in live):
            objection = "an earlier rebalance is still moving it"
        if objection:
            left_alone.append(LeftAlone(*key, f"It is left alone, since {objection}."))
            continue
        objections = [_objection(work, version, each) for each in live]
        movable[key] = [each for each, text in zip(live, objections, strict=True) if not text]
        for text, count in Counter(filter(None, objections)).items():
            which = "One replica is" if count == 1 else f"{count} replicas are each"
            left_alone.append(LeftAlone(*key, f"{which} left alone, since {text}."))
    return movable


def _objection(work: Workspace, version: JobVersion, replica: Allocation) -> str:
    idle = "" if replica.serves else "it is not in service"
    return replica_objection(work, version, replica) or idle


def _reserve_for_waiting_moves(work: Workspace) -> Sliced[None]:
    """An earlier rebalance keeps the room that it was shown to have."""
    waiting: defaultdict[GroupKey, list[Proposal]] = defaultdict(list)
    for registration in list(work.jobs):
        yield
        for each in work.relevant[registration.job]:
            if each.move and each.waits_to_move and each.move.node_id in work.nodes.rows:
                waiting[each.job, each.group].append(Proposal(each, each.move))
    for proposals in waiting.values():
        yield from _arrive(work, proposals)


def _search(work: Workspace, movable: dict[GroupKey, list[Allocation]]) -> Sliced[None]:
    """Until no group has a move left, since one group's moves may make room for another's."""
    levels, searches = Levels(work.matrix.refresh()), []
    for replicas in filter(None, movable.values()):
        yield
        searches.append(GroupSearch(work, levels, replicas))
    for levelling in LEVELLINGS:
        moves = 1
        while moves:
            moves = 0
            for search in searches:
                yield
                moves += yield from search.improve(levelling)
        if all(each.packs for each in searches):
            return


def _net_moves(work: Workspace, replicas: Sequence[Allocation]) -> list[Proposal]:
    """Replicas are alike, so none leaves a node that another is to arrive on."""
    if all(work.allocations[each.id] is each for each in replicas):
        return []
    change = Counter(work.allocations[each.id].node_id for each in replicas)
    change.subtract(each.node_id for each in replicas)
    leaving = []
    for each in reversed(replicas):
        if change[each.node_id] < 0:
            change[each.node_id] += 1
            leaving.append(each)
    # Each new node in turn, so that a rebalance that is called off has left them alike.
    turns = sorted((n, work.nodes[id].name, id) for id in change for n in range(change[id]))
    pairs = zip(reversed(leaving), turns, strict=True)
    return [Proposal(replica, Move(node_id, name)) for replica, (_, name, node_id) in pairs]


def _still_possible(
    work: Workspace, wanted: Iterable[Proposal], dropped: list[Proposal]
) -> Sliced[dict[GroupKey, list[Proposal]]]:
    possible: defaultdict[GroupKey, list[Proposal]] = defaultdict(list)
    for shown, move in sorted(wanted, key=lambda each: (each.replica.job, each.replica.slot)):
        yield
        replica = work.allocations.get(shown.id)
        if objection := _obstacle(work, replica, move):
            dropped.append(_dropped(shown, move, objection))
        elif replica:
            possible[replica.job, replica.group].append(Proposal(replica, move))
    return possible


def _obstacle(work: Workspace, replica: Allocation | None, move: Move) -> str:
    version = work.current_version(replica.job) if replica else None
    if replica is None or version is None or not replica.live:
        return "it no longer runs"
    if replica.is_leaving:
        return "an earlier rebalance is still to move it"
    if replica.node_id == move.node_id:
        return "it is on that node already"
    if objection := replica_objection(work, version, replica):
        return objection
    fixed = group_objection(work, version, version.group(replica.group))
    avoided = failures.avoided(work, version, replica.group)
    return fixed or destination_objection(work, move.node_id, move.node_name, avoided)


def _play_round(
    work: Workspace, waiting: dict[GroupKey, list[Proposal]], number: int
) -> Sliced[list[Proposal]]:
    """Take out of `waiting` the moves that fit while all that are to leave are still there."""
    made: list[Proposal] = []
    for key, proposals in waiting.items():
        fitted, waiting[key] = yield from _arrive(work, proposals)
        made += (Proposal(replica, replace(move, round=number)) for replica, move in fitted)
    for replica, _ in made:
        work.delete(work.allocations, replica)
        yield
    return made


def _arrive(
    work: Workspace, proposals: Sequence[Proposal]
) -> Sliced[tuple[list[Proposal], list[Proposal]]]:
    """Put a successor on each move's node. Returns one group's moves that fit, and the others."""
    fitted: list[Proposal] = []
    refused: list[Proposal] = []
    placer = None
    for replica, move in proposals:
        yield
        placer = placer or Placer(work, work.versions[replica.job_index], replica.group)
        spot = placer.place(Ask.to_move(replica, move.node_id))
        (fitted if spot else refused).append(Proposal(replica, move))
        if spot:
            held = {"ports": spot.ports, "volumes": spot.volumes, "move": None}
            successor = replace(replica, id=work.new_id(), node_id=move.node_id, **held)
            work.put(work.allocations, successor)
    return fitted, refused


def _dropped(replica: Allocation, move: Move, reason: str) -> Proposal:
    return Proposal(replica, replace(move, dropped=reason))
