"""Jobs, their summaries and their scale."""

import base64

import msgspec

from roost.api.views import Json
from roost.api.views.audience import Audience
from roost.api.views.fields import indexes
from roost.model.job.secrets import MASK
from roost.model.reasons import Explanation
from roost.model.registration import JobVersion, Registration, ScalingEvent, Source
from roost.state.committed import Committed

_SUMMARY_STATUSES = {
    "Starting": "pending",
    "Running": "running",
    "Complete": "complete",
    "Failed": "failed",
    "Lost": "lost",
    "Unknown": "unknown",
}


def job_view(state: Committed, version: JobVersion, audience: Audience) -> Json:
    registration = state.jobs.get(version.job)
    purged = registration is None or version.create_index < registration.create_index
    return registered_job_view(None if purged else registration, version, audience)


def registered_job_view(
    registration: Registration | None, version: JobVersion, audience: Audience
) -> Json:
    spec = audience.spec(version)
    view: Json = msgspec.to_builtins(spec)
    view |= {
        "Version": version.number,
        "Stable": version.stable,
        # Clients decode it from base64, which the mask is not.
        "Payload": base64.b64encode(MASK.encode()).decode()
        if spec.payload == MASK
        else spec.payload or None,
    }
    return view | _status_fields(registration, version)


def job_stub(
    state: Committed,
    registration: Registration,
    version: JobVersion,
    audience: Audience,
    with_meta: bool = False,
) -> Json:
    spec = version.spec
    return {
        "ID": spec.id,
        "Name": spec.name,
        "Namespace": spec.namespace,
        "ParentID": spec.parent_id,
        "Type": spec.type,
        "Priority": spec.priority,
        "Datacenters": spec.datacenters,
        "NodePool": spec.node_pool,
        "Periodic": spec.periodic is not None,
        "ParameterizedJob": spec.awaits_dispatch,
        "Multiregion": None,
        "Stop": spec.stop,
        "JobSummary": summary_view(state, registration, version),
        **({"Meta": audience.spec(version).meta} if with_meta else {}),
        **_status_fields(registration, version),
    }


def summary_view(state: Committed, registration: Registration, version: JobVersion) -> Json:
    job, counts = version.job, state.status_counts
    groups = {}
    for group in version.spec.groups:
        own = groups[group.name] = {"Queued": 0}
        for name, status in _SUMMARY_STATUSES.items():
            own[name] = counts[job, group.name, status]
    for evaluation in state.open_evaluations[job]:
        for name, shortfall in (evaluation.shortfalls or {}).items():
            if name in groups:
                groups[name]["Queued"] = shortfall.queued
    children = {"Pending": 0, "Running": 0, "Dead": 0}
    for child in state.children[job]:
        children[child.status.capitalize()] += 1
    return {
        "JobID": version.spec.id,
        "Namespace": version.spec.namespace,
        "Summary": groups,
        "Children": children,
        **indexes(registration),
    }


def scale_view(state: Committed, registration: Registration) -> Json:
    spec = state.versions[registration.job_index].spec
    live = [each for each in state.allocations_of_job[registration.job] if each.live]
    groups = {}
    for group in spec.groups:
        own = [each for each in live if each.group == group.name]
        events = [_event_view(e) for e in registration.scaling_events if e.group == group.name]
        groups[group.name] = {
            "Desired": group.count,
            "Placed": len(own),
            "Running": sum(each.observed.status == "running" for each in own),
            "Healthy": sum(each.health.verdict is True for each in own),
            "Unhealthy": sum(each.health.verdict is False for each in own),
            "Events": events or None,
        }
    return {
        "JobID": spec.id,
        "Namespace": spec.namespace,
        "JobStopped": spec.stop,
        "JobCreateIndex": registration.create_index,
        "JobModifyIndex": registration.job_index,
        "TaskGroups": groups,
    }


def submission_view(version: JobVersion, source: Source) -> Json:
    return {
        "JobID": version.spec.id,
        "Namespace": version.spec.namespace,
        "Version": version.number,
        "JobModifyIndex": version.create_index,
        "Source": source.text,
        "Format": source.format,
        "VariableFlags": source.variable_flags,
        "Variables": source.variables,
    }


def explanation_view(state: Committed, job_id: str, explanation: Explanation) -> Json:
    def name_of(node_id: str) -> str:
        node = state.nodes.get(node_id)
        return node.name if node else node_id[:8]

    reasons = [
        {
            "Text": each.text,
            "Group": each.group,
            "Slots": each.slots,
            "Nodes": sorted(map(name_of, each.node_ids)),
            "About": each.about,
        }
        for each in explanation.reasons
    ]
    return {
        "JobID": job_id,
        "Headline": explanation.headline,
        "Settled": explanation.settled,
        "Reasons": reasons,
        "Awaits": explanation.awaits,
        "Service": explanation.service,
        "Warnings": explanation.warnings,
    }


def _status_fields(registration: Registration | None, version: JobVersion) -> Json:
    return {
        "Status": registration.status if registration else "dead",
        "StatusDescription": registration.error if registration else "",
        "SubmitTime": version.create_ns,
        "CreateIndex": (registration or version).create_index,
        "ModifyIndex": max((registration or version).modify_index, version.modify_index),
        "JobModifyIndex": version.create_index,
    }


def _event_view(event: ScalingEvent) -> Json:
    return {
        "Count": event.count,
        "PreviousCount": event.previous_count,
        "Message": event.message,
        "Error": event.error,
        "Meta": event.meta,
        "EvalID": event.evaluation_id or None,
        "CreateIndex": event.index,
        "Time": event.at_ns,
    }
