"""A rebalance's moves, as planned and as they go."""

from roost.api.views import Json
from roost.api.views.fields import job_fields, quantity
from roost.core.rebalance.plan import Plan
from roost.model.allocation import Allocation, Move
from roost.state.tables import Tables


def plan_view(plan: Plan, dry_run: bool) -> Json:
    return {
        "Headline": _headline(plan, dry_run),
        "Moves": [move_view(*each) for each in plan.moves],
        "Dropped": [move_view(*each) for each in plan.dropped],
        "LeftAlone": [
            _group(each.job, each.group) | {"Text": each.text} for each in plan.left_alone
        ],
    }


def move_view(replica: Allocation, move: Move) -> Json:
    return _group(replica.job, replica.group) | {
        "AllocID": replica.id,
        "Slot": replica.slot,
        "From": replica.node_name,
        "FromID": replica.node_id,
        "To": move.node_name,
        "ToID": move.node_id,
        "Text": _not_moved(move.dropped) if move.dropped else "",
    }


def progress_view(state: Tables, replica: Allocation, move: Move) -> Json:
    status, text = _progress(state, replica, move)
    return move_view(replica, move) | {
        "Rebalance": move.asked_index,
        "Status": status,
        "Text": text,
    }


def _progress(state: Tables, replica: Allocation, move: Move) -> tuple[str, str]:
    if replica.waits_to_move:
        return "waiting", ""
    if not move.begun:
        return "dropped", _not_moved(move.dropped or replica.stop_reason or "it has ended")
    if move.dropped:
        return "failed", _not_moved(move.dropped)
    if replica.live:
        return "moving", ""
    successor = state.allocations.get(replica.next_id)
    if successor is None or successor.health.verdict or successor.serves:
        return "moved", ""
    if successor.health.verdict is False or not successor.live:
        cause = (
            f" ({successor.stop_reason})" if successor.stop_reason else successor.failure_summary
        )
        return "failed", f"Its successor did not become healthy on {move.node_name}{cause}."
    return "moving", ""


def _not_moved(reason: str) -> str:
    return f"It is not moved, since {reason.rstrip('.')}."


def _group(job: str, group: str) -> Json:
    return job_fields(job) | {"Group": group}


def _headline(plan: Plan, dry_run: bool) -> str:
    dropped = f" {quantity(len(plan.dropped), 'move')} cannot be made." if plan.dropped else ""
    if not plan.moves:
        return f"Nothing to move.{dropped}"
    jobs = quantity(len({each.replica.job for each in plan.moves}), "job")
    nodes = quantity(len({each.move.node_id for each in plan.moves}), "node")
    verb = "would move" if dry_run else "will move"
    return f"{quantity(len(plan.moves), 'replica')} of {jobs} {verb} to {nodes}.{dropped}"
