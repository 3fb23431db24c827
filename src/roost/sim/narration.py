"""Puts the core's writes into words for the trace, and marks the rare ones."""

from collections.abc import Iterator

from roost.model.allocation import Allocation
from roost.model.backup import Restore
from roost.model.deployment import Deployment
from roost.model.network import Lease, Peer, address_text
from roost.model.node import Node
from roost.model.record import Stored
from roost.model.registration import JobVersion
from roost.model.volume import Volume
from roost.model.volume_move import VolumeMove
from roost.sim.trace import Trace, named


def narrate(trace: Trace, old: Stored | None, new: Stored | None) -> None:
    if new is not None and (text := _tell(old, new)):
        trace.note(text, getattr(new, "job", ""))
        for branch in _branches(old, new):
            trace.mark(branch)


def tell_fully(old: Stored | None, new: Stored) -> str:
    if text := _tell(old, new):
        return text
    fields = (each for each in new.__struct_fields__ if not each.startswith("modify_"))
    values = ((each, getattr(old, each, None), getattr(new, each)) for each in fields)
    changes = (f"{name} from {was} to {now}" for name, was, now in values if was != now)
    return f"{type(new).__name__} changes: {', '.join(changes)}"


def _tell(old: Stored | None, new: Stored) -> str:
    """Empty for a write that is not worth a line."""
    if isinstance(new, Allocation):
        news = _changes(old, new) if isinstance(old, Allocation) else _birth(new)
        return (text := ", ".join(news)) and f"{named(new)} {text}"
    if isinstance(new, Deployment):
        if not (isinstance(old, Deployment) and old.description == new.description):
            return f"{new.job} version {new.job_version}: {new.description}"
    elif isinstance(new, Node):
        if not (isinstance(old, Node) and old.events == new.events):
            return f"{new.name}: {new.events[-1].message}"
    elif isinstance(new, JobVersion) and old is None:
        return f"{new.job} has version {new.number}, at index {new.create_index}"
    elif isinstance(new, Volume) and (new.first_id or new.successor or new.state == "moving"):
        if not (isinstance(old, Volume) and old.state == new.state):
            return f"the volume {new.spec.name} ({new.id[:4]}) on {new.node_id} is {new.state}"
    elif isinstance(new, VolumeMove):
        if not (isinstance(old, VolumeMove) and (old.stage, old.reason) == (new.stage, new.reason)):
            return f"the move of {new.copies[0].name} is {new.stage} {new.reason}".strip()
    elif isinstance(new, Restore):
        return f"the restore of {new.name} is {new.stage} {new.reason}".strip()
    elif isinstance(new, Lease):
        holder = f" for {new.holder[:4] if new.pool[0] != '@' else new.holder}" * bool(new.holder)
        return f"{address_text(new.address)} of {new.pool} is {new.state}{holder}"
    elif isinstance(new, Peer) and isinstance(old, Peer) and old.fence_index != new.fence_index:
        return f"{new.node_id} is {'fenced' if new.fence_index else 'let into the overlay'}"
    return ""


def _birth(new: Allocation) -> Iterator[str]:
    yield f"is placed{' as a canary' * new.canary} from index {new.job_index}"
    if new.attachments:
        yield f"at {' '.join(address_text(each.address) for each in new.attachments)}"
    if new.previous_id:
        yield f"following {new.previous_id[:4]}"
    if new.after:
        yield f"to start after {' '.join(each[:4] for each in new.after)}"


def _changes(old: Allocation, new: Allocation) -> Iterator[str]:
    if old.desired != new.desired:
        yield f"must {new.desired} since {new.stop_reason}"
    if old.observed.status != new.observed.status:
        yield f"is {new.observed.status}"
    if old.health.verdict != new.health.verdict and new.health.verdict is not None:
        yield "is healthy" if new.health.verdict else "is unhealthy"
    if old.observed.ready != new.observed.ready and not new.ended:
        yield "is ready" if new.observed.ready else "is not ready"
    if old.withdrawn_index and not new.withdrawn_index:
        yield "is withdrawn"
    if old.job_index != new.job_index:
        yield f"is updated in place to index {new.job_index}"
    if old.canary and not new.canary:
        yield "is a canary no more"
    if new.move and new.move != old.move and not new.move.begun:
        dropped = new.move.dropped
        yield f"stays, since {dropped}" if dropped else f"is to move to {new.move.node_name}"
    if old.after and not new.after and new.live:
        yield "may start"


def _branches(old: Stored | None, new: Stored) -> Iterator[str]:
    reached: dict[str, object] = {}
    if isinstance(new, Deployment) and new.status != "running":
        reverted = "rolling back" in new.description
        reached = {f"deployment {new.status}": True, "deployment reverted": reverted}
    elif isinstance(new, Allocation) and isinstance(old, Allocation):
        reached = {
            f"allocation {new.observed.status}": old.observed.status != new.observed.status,
            "allocation updated in place": old.job_index != new.job_index,
            "canary promoted": old.canary and not new.canary and old.job_index == new.job_index,
            "move dropped": old.is_leaving and new.move and new.move.dropped,
            "unknown allocation returned": (old.observed.status, new.observed.status)
            == ("unknown", "running"),
        }
    elif isinstance(new, Allocation):
        reached = {"room reserved from a holder": new.after, "preemptor placed": new.evicted}
    elif isinstance(new, Lease) and isinstance(old, Lease):
        reached = {
            "address quarantined": new.state == "quarantined",
            "address reused": old.state == "free",
            "address passed to a successor": old.state == new.state == "held",
        }
    return (branch for branch, happened in reached.items() if happened)
