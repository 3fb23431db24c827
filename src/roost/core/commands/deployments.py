"""An operator's say in a deployment."""

from roost.core import deployments, evaluations
from roost.core.workspace import Workspace
from roost.model.commands import (
    FailDeployment,
    NotFound,
    PauseDeployment,
    PromoteDeployment,
    Receipt,
    Refused,
)
from roost.model.deployment import Deployment
from roost.model.problem import quoted


def promote(work: Workspace, command: PromoteDeployment) -> Receipt:
    deployment = deployments.recount(work, _active(work, command.id))
    waiting = [name for name, rollout in deployment.groups.items() if rollout.unpromoted]
    names = waiting if command.groups is None else command.groups
    if not names:
        raise Refused("the deployment has no canaries to promote")
    for name in names:
        if name not in waiting:
            raise Refused(f"group {quoted(name)} has no canaries to promote")
        rollout = deployment.groups[name]
        if not deployments.canaries_ready(rollout):
            raise Refused(
                f"group {quoted(name)} has {rollout.healthy_canaries} of "
                f"{rollout.desired_canaries} healthy canaries"
            )
    return _evaluate(work, deployments.promote(work, deployment, names))


def pause(work: Workspace, command: PauseDeployment) -> Receipt:
    deployment = _active(work, command.id)
    if command.pause:
        status, description = "paused", "Deployment is paused"
    else:
        status, description = "running", deployments.running_description(deployment.groups)
    paused = work.update(work.deployments, deployment, status=status, description=description)
    return _evaluate(work, deployments.recount(work, paused))


def fail(work: Workspace, command: FailDeployment) -> Receipt:
    deployment = deployments.fail(work, _active(work, command.id), "Failed by an operator")
    receipt = _evaluate(work, deployment)
    if receipt.job_index == deployment.job_index:
        return receipt
    stable = next(each for each in work.history(deployment.job) if each.stable)
    return Receipt(receipt.index, receipt.evaluation_id, receipt.job_index, stable.number)


def _active(work: Workspace, deployment_id: str) -> Deployment:
    deployment = work.deployments.get(deployment_id)
    if deployment is None:
        raise NotFound(f"deployment {quoted(deployment_id)} not found")
    if not deployment.active:
        raise Refused(f"the deployment is over: its status is {deployment.status}")
    if work.jobs[deployment.job].job_index != deployment.job_index:
        raise Refused("the deployment is over: the job has a newer version")
    return deployment


def _evaluate(work: Workspace, deployment: Deployment) -> Receipt:
    version = work.versions[work.jobs[deployment.job].job_index]
    evaluation = evaluations.request(work, version, "deployment-watcher")
    return Receipt(work.index, evaluation.id, version.create_index)
