"""Evaluations, with what they changed and what they could not place."""

from collections.abc import Sequence

from roost.api.views import Json, View
from roost.api.views.fields import job_fields, stamps, timestamp
from roost.model.evaluation import Evaluation, GroupChanges
from roost.model.shortfall import Shortfall


def evaluation_view(evaluation: Evaluation) -> Json:
    queued = {name: each.queued for name, each in (evaluation.shortfalls or {}).items()}
    return {
        "ID": evaluation.id,
        **job_fields(evaluation.job),
        "JobModifyIndex": evaluation.job_index,
        "Type": evaluation.job_type,
        "Priority": evaluation.priority,
        "TriggeredBy": evaluation.trigger,
        "Status": evaluation.status,
        "StatusDescription": evaluation.description,
        "DeploymentID": evaluation.deployment_id,
        "PreviousEval": evaluation.previous_id,
        "BlockedEval": evaluation.blocked_id,
        "NextEval": "",
        "WaitUntil": timestamp(evaluation.wait_until_ns),
        "FailedTGAllocs": shortfalls_view(evaluation),
        "QueuedAllocations": dict.fromkeys(evaluation.changes or (), 0) | queued,
        "PlanAnnotations": annotations_view(evaluation) if evaluation.changes else None,
        **stamps(evaluation),
    }


def shortfalls_view(evaluation: Evaluation) -> Json | None:
    return {name: _metrics(each) for name, each in (evaluation.shortfalls or {}).items()} or None


def annotations_view(evaluation: Evaluation, evicted: Sequence[Json | View] | None = None) -> Json:
    groups = {
        name: {
            "Place": each.place,
            "Stop": each.stop,
            "InPlaceUpdate": each.in_place,
            "DestructiveUpdate": each.destructive,
            "Canary": each.canary,
            "RescheduleNow": each.reschedule_now,
            "RescheduleLater": each.reschedule_later,
            "Ignore": each.ignore,
            "Migrate": each.migrate,
            "Preemptions": each.preemptions,
        }
        for name, each in (evaluation.changes or {}).items()
    }
    return {"DesiredTGUpdates": groups, "PreemptedAllocs": evicted or None}


def updates_view(changes: GroupChanges) -> dict[str, int]:
    """The counts that a plan's diff shows beside a group."""
    counts = {
        "create": changes.place,
        "destroy": changes.stop,
        "in-place update": changes.in_place,
        "create/destroy update": changes.destructive,
        "migrate": changes.migrate,
        "canary": changes.canary,
        "ignore": changes.ignore,
    }
    return {name: count for name, count in counts.items() if count}


def _metrics(shortfall: Shortfall) -> Json:
    """A network without addresses is a dimension too, since Nomad's clients show no notes."""
    evaluated = sum(shortfall.available.values())
    networks = {f"addresses of network {name}": evaluated for name in shortfall.networks}
    return {
        "CoalescedFailures": max(shortfall.queued - 1, 0),
        "NodePool": shortfall.node_pool,
        "NodesInPool": shortfall.nodes_in_pool,
        "NodesAvailable": shortfall.available,
        "NodesEvaluated": evaluated,
        "NodesFiltered": sum(shortfall.filtered.values()),
        "ConstraintFiltered": shortfall.filtered or None,
        "NodesExhausted": sum(shortfall.exhausted.values()),
        "DimensionExhausted": shortfall.exhausted | networks or None,
        "Notes": shortfall.notes or None,
    }
