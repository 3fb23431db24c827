"""Deployments and rolling restarts."""

from operator import attrgetter

from roost.api.views import Json
from roost.api.views.fields import job_fields, stamps, timestamp
from roost.core.status import awaited_action
from roost.model.deployment import Deployment, Rollout
from roost.model.registration import slot_name
from roost.model.restart import Restart
from roost.state.committed import Committed
from roost.state.tables import Tables


def deployment_view(state: Tables, deployment: Deployment) -> Json:
    registration = state.jobs.get(deployment.job)
    return {
        "ID": deployment.id,
        **job_fields(deployment.job),
        "JobVersion": deployment.job_version,
        "JobCreateIndex": registration.create_index if registration else 0,
        "JobModifyIndex": deployment.job_index,
        "JobSpecModifyIndex": deployment.job_index,
        "IsMultiregion": False,
        "Status": deployment.status,
        "StatusDescription": deployment.description,
        "AwaitedAction": awaited_action(deployment),
        "TaskGroups": {name: _rollout_view(each) for name, each in deployment.groups.items()},
        **stamps(deployment),
    }


def _rollout_view(rollout: Rollout) -> Json:
    return {
        "DesiredTotal": rollout.desired_total,
        "DesiredCanaries": rollout.desired_canaries,
        "PlacedCanaries": rollout.canary_ids or None,
        "PlacedAllocs": rollout.placed,
        "HealthyAllocs": rollout.healthy,
        "UnhealthyAllocs": rollout.unhealthy,
        "Promoted": rollout.promoted,
        "AutoPromote": rollout.auto_promote,
        "AutoRevert": rollout.auto_revert,
        "ProgressDeadline": rollout.progress_deadline_ns,
        "RequireProgressBy": timestamp(rollout.progress_by_ns),
    }


def restart_stub(state: Tables, restart: Restart) -> Json:
    spec = restart.spec
    return {
        "ID": restart.id,
        **job_fields(restart.job),
        "Group": spec.group,
        "Task": spec.task,
        "BatchSize": spec.batch_size,
        "BatchWait": spec.batch_wait_ns,
        "Status": restart.status,
        "StatusDescription": state.error_of("restarts", restart.id) or restart.reason,
        "Restarted": restart.restarted,
        "Remaining": restart.remaining,
        **stamps(restart),
    }


def restart_view(state: Committed, restart: Restart) -> Json:
    allocations = state.allocations_of_job[restart.job]
    reached = [
        {"ID": a.id, "Name": slot_name(a.job, a.group, a.slot), "Stage": a.restart.stage}
        for a in sorted(allocations, key=attrgetter("group", "slot", "node_name"))
        if a.restart and a.restart.restart_id == restart.id
    ]
    return restart_stub(state, restart) | {"Allocations": reached}
