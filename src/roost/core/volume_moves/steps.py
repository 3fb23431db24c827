"""The steps of a move. At each, exactly one copy of a volume counts.

    copying ─► waiting ─► stopping ─► finishing ─► done
       ▲ │        │          │            │
       └─┴────────┴──────────┴────────────┘

While it is "copying", the source counts and its users run. Passes repeat until they get no shorter,
and the move is then "waiting" for its turn to stop the users. Once they have ended, one more pass
is "finishing", and its report switches every claim to the copies. After any trouble the users start
again where they were, and the move goes back to "copying".
"""

from typing import Any

from roost.core import allocations, volumes
from roost.core.volume_moves.unit import Unit
from roost.core.workspace import Workspace
from roost.model.commands import NotePass
from roost.model.record import HOUR, MINUTE, SECOND
from roost.model.volume import Volume
from roost.model.volume_move import Copy, MoveOptions, MoveStage, VolumeMove

OLD_COPY_KEPT_NS = 24 * HOUR
PATIENCE_NS = 10 * MINUTE
MOST_PAUSES = 3
_SHORT_PASS_NS = SECOND // 2
_MOST_PASSES = 10
_LONGEST_RETRY_NS = 30 * SECOND


def begin(
    work: Workspace, id: str, unit: Unit, node_id: str, options: MoveOptions, of_drain: bool = False
) -> None:
    copies = []
    for source in unit.volumes.values():
        target = Volume(
            id=work.new_id(),
            node_id=node_id,
            spec=source.spec,
            origin="created",
            state="incoming",
            first_id=source.lineage,
            **work.birth(),
        )
        copies.append(Copy(source.spec.name, source.id, work.put(work.volumes, target).id))
    _put(work, id, unit, copies, to_node_id=node_id, options=options, of_drain=of_drain)


def note_refusal(work: Workspace, unit: Unit, reason: str) -> None:
    """For a drain, whose caller is not there to be told."""
    copies = [Copy(each.spec.name, each.id) for each in unit.volumes.values()]
    failure = {"stage": "failed", "reason": reason, "to_node_id": "", "of_drain": True}
    _put(work, work.new_id(), unit, copies, **failure)


def _put(work: Workspace, id: str, unit: Unit, copies: list[Copy], **fields: Any) -> None:
    move = VolumeMove(
        id=id,
        namespace=work.volumes[copies[0].source_id].spec.namespace,
        copies=tuple(copies),
        from_node_id=unit.node_id,
        **fields,
        **work.birth(),
    )
    work.put(work.volume_moves, move)


def unit_of(work: Workspace, move: VolumeMove) -> Unit:
    """Call only if the move is not `broken`."""
    return Unit(work, work.volumes[move.copies[0].source_id], move.jobs)


def broken(work: Workspace, move: VolumeMove) -> str:
    """What has made it pointless, if anything."""
    for copy in move.copies:
        source, target = map(work.volumes.get, (copy.source_id, copy.target_id))
        if not (source and source.has_data):
            return "the volume was deleted"
        if not (target and target.state == "incoming"):
            return "its new copy was deleted"
    if not all(map(work.nodes.get, (move.from_node_id, move.to_node_id))):
        return "one of its nodes was removed"
    return ""


def obstacle(work: Workspace, move: VolumeMove, unit: Unit) -> str:
    """Why the users could not start on the target, were they to stop now."""
    if not unit.volumes.keys() <= {*move.source_ids}:
        return "its users have been given another volume since it began"
    own = (each.target_id for each in move.copies)
    return unit.objection() or unit.misfit(work.nodes[move.to_node_id], own)


def enter(work: Workspace, move: VolumeMove, stage: MoveStage, **fields: Any) -> None:
    """A pass that is under way no longer counts."""
    pass_id = work.volume_moves[move.id].pass_id + 1
    work.update(work.volume_moves, move, stage=stage, pass_id=pass_id, **fields)


def pause(work: Workspace, move: VolumeMove, unit: Unit) -> None:
    for id in move.source_ids:
        work.update(work.volumes, work.volumes[id], state="moving")
    reason = f"its volume is moving to {work.node_name(move.to_node_id)}"
    for user in [each for each in unit.users.values() if each.live]:
        allocations.stop(work, user, reason, drained=True)
    pauses, now_ns = move.pauses + 1, work.now_ns
    enter(work, move, "stopping", jobs=unit.jobs, pauses=pauses, paused_ns=now_ns, reason="")


def hear(work: Workspace, report: NotePass) -> None:
    move = work.volume_moves.get(report.move_id)
    if move is None or not move.wants_pass or move.pass_id != report.pass_id:
        return
    if reason := broken(work, move) or (report.error if report.is_hopeless else ""):
        end(work, move, "failed", reason)
        return
    if report.error:
        stumble(work, move, report.error)
        return
    for copy, path in zip(move.copies, report.paths, strict=True):
        work.update(work.volumes, work.volumes[copy.target_id], path=path)
    gets_shorter = not move.passes or report.took_ns < 0.7 * move.pass_took_ns
    move = work.update(
        work.volume_moves,
        move,
        passes=move.passes + 1,
        pass_took_ns=report.took_ns,
        pass_ended_ns=work.now_ns,
        size_bytes=report.size_bytes,
        troubled_ns=0,
        reason="",
    )
    # Guards against: a switch does not wait for the last pass
    if move.stage == "finishing":
        _switch(work, move)
    elif gets_shorter and report.took_ns > _SHORT_PASS_NS and move.passes < _MOST_PASSES:
        enter(work, move, "copying")
    else:
        enter(work, move, "waiting")


def stumble(work: Workspace, move: VolumeMove, trouble: str) -> None:
    """It tries again, ever less often, but does not keep stopping the users."""
    since_ns = move.troubled_ns or work.now_ns
    if move.pauses >= MOST_PAUSES or since_ns + PATIENCE_NS <= work.now_ns:
        end(work, move, "failed", trouble)
        return
    _resume_sources(work, move)
    retry_ns = work.now_ns + min(max(work.now_ns - since_ns, SECOND), _LONGEST_RETRY_NS)
    enter(work, move, "copying", reason=trouble, troubled_ns=since_ns, retry_ns=retry_ns)


def end(work: Workspace, move: VolumeMove, stage: MoveStage, reason: str) -> None:
    """Undo it. If the source's node is away, what was copied may be all that is left."""
    _resume_sources(work, move)
    source = work.nodes.get(move.from_node_id)
    for target in _incoming(work, move):
        if target.path and not (source and source.status == "ready"):
            volumes.set_aside(work, target, "its move did not finish, so it may not be whole")
        else:
            volumes.delete_created(work, target)
    enter(work, move, stage, reason=reason, retry_ns=0)


def end_after_restore(work: Workspace, move: VolumeMove) -> None:
    """It may have finished since the snapshot, so its copies are neither written nor deleted."""
    for target in _incoming(work, move):
        volumes.set_aside(work, target, "a restore interrupted its move")
    end(work, move, "failed", "the server was restored from a snapshot")


def _incoming(work: Workspace, move: VolumeMove) -> list[Volume]:
    targets = (work.volumes.get(each.target_id) for each in move.copies)
    return [each for each in targets if each and each.state == "incoming"]


def _resume_sources(work: Workspace, move: VolumeMove) -> None:
    for source in map(work.volumes.get, move.source_ids):
        if source and source.state == "moving":
            work.update(work.volumes, source, state="ready")


def _switch(work: Workspace, move: VolumeMove) -> None:
    if reason := obstacle(work, move, unit_of(work, move)):
        end(work, move, "failed", reason)
        return
    for copy in move.copies:
        source, target = work.volumes[copy.source_id], work.volumes[copy.target_id]
        moved_ns = max(work.now_ns, source.moved_ns + 1)
        target = work.update(
            work.volumes, target, state="ready", moved_ns=moved_ns, spec=source.spec
        )
        volumes.make_way(work, target)
        volumes.hand_over(work, source, target, work.now_ns + OLD_COPY_KEPT_NS)
    enter(work, move, "done", pause_took_ns=work.now_ns - move.paused_ns)
