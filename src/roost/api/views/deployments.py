"""Deployments."""

from roost.api.views import Json
from roost.api.views.times import stamps, timestamp
from roost.core.status import awaited_action
from roost.model.deployment import Deployment, Rollout
from roost.model.registration import split_job_key
from roost.state.tables import Tables


def deployment_view(state: Tables, deployment: Deployment) -> Json:
    namespace, job_id = split_job_key(deployment.job)
    registration = state.jobs.get(deployment.job)
    return {
        "ID": deployment.id,
        "Namespace": namespace,
        "JobID": job_id,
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
