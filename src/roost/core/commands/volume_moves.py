"""Commands about copying data between nodes."""

from roost.core import disks
from roost.core.commands.nodes import known_node
from roost.core.commands.volumes import known_volume
from roost.core.volume_moves import steps
from roost.core.volume_moves.unit import Unit
from roost.core.workspace import Workspace
from roost.model.commands import (
    CancelVolumeMove,
    Conflict,
    MoveVolume,
    NoteDiskCopy,
    NotePass,
    NotFound,
    Receipt,
    Refused,
)
from roost.model.problem import quoted


def begin(work: Workspace, command: MoveVolume) -> Receipt:
    volume, target = known_volume(work, command.volume_id), known_node(work, command.node_id)
    unit, cannot = Unit(work, volume), f"volume {quoted(volume.spec.name)} cannot move"
    for other in filter(None, map(work.move_of, unit.volumes)):
        raise Conflict(f"{cannot}: it is moving to {work.node_name(other.to_node_id)} already")
    if work.awaits_data:
        raise Conflict(f"{cannot} until every node has told the restored server of its data")
    if (source := work.nodes.get(volume.node_id)) and source.status != "ready":
        raise Refused(f"{cannot}: its node {source.name} is {source.status}")
    if reason := unit.objection() or unit.misfit(target):
        raise Refused(f"{cannot}: {reason}")
    steps.begin(work, command.id, unit, target.id, command.options)
    return Receipt(work.index)


def cancel(work: Workspace, command: CancelVolumeMove) -> Receipt:
    move = work.volume_moves.get(command.id)
    if move is None:
        raise NotFound(f"move {quoted(command.id)} not found")
    if not move.active:
        raise Conflict(f"the move has ended already: it is {move.stage}")
    steps.end(work, move, "cancelled", "an operator cancelled it")
    return Receipt(work.index)


def note_pass(work: Workspace, command: NotePass) -> Receipt:
    steps.hear(work, command)
    return Receipt(work.index)


def note_disk_copy(work: Workspace, command: NoteDiskCopy) -> Receipt:
    disks.end_migration(work, command.allocation_id)
    return Receipt(work.index)
