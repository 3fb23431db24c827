"""An operator's say in a deployment."""

from roost.core import deployments, evaluations
from roost.core.versions import is_part_of
from roost.core.workspace import Workspace
from roost.model.commands import (
    FailDeployment,
    JudgeAllocations,
    NotFound,
    PauseDeployment,
    PromoteDeployment,
    Receipt,
    Refused,
)
from roost.model.deployment import Deployment
from roost.model.problem import quoted


def promote(work: Workspace, command: PromoteDeployment) -> Receipt:
    deployment = _active(work, command.id)
    waiting = [name for name, rollout in deployment.groups.items() if rollout.unpromoted]
    names = waiting if command.groups is None else command.groups
    if not names:
        raise Refused("the deployment has no canaries to promote")
    for name in names:
        if name not in waiting:
            raise Refused(f"group {quoted(name)} has no canaries to promote")
        wanted = deployment.groups[name].desired_canaries
        healthy = sum(
            each.live and each.health.verdict is True and each.observed.status != "unknown"
            for each in work.canaries_of(deployment, name)
        )
        if healthy < wanted:
            raise Refused(f"group {quoted(name)} has {healthy} of {wanted} healthy canaries")
    return _evaluate(work, deployments.promote(work, deployment, names))


def pause(work: Workspace, command: PauseDeployment) -> Receipt:
    deployment = _active(work, command.id)
    if command.pause:
        status, description = "paused", "Deployment is paused"
    else:
        status, description = "running", deployments.running_description(deployment.groups)
    paused = work.update(work.deployments, deployment, status=status, description=description)
    return _evaluate(work, paused)


def fail(work: Workspace, command: FailDeployment) -> Receipt:
    deployment = deployments.fail(work, _active(work, command.id), "Failed by an operator")
    receipt = _evaluate(work, deployment)
    if receipt.job_index == deployment.job_index:
        return receipt
    stable = next(each for each in work.history(deployment.job) if each.stable)
    return Receipt(receipt.index, receipt.evaluation_id, receipt.job_index, stable.number)


def judge(work: Workspace, command: JudgeAllocations) -> Receipt:
    deployment = _active(work, command.deployment_id)
    verdicts = dict.fromkeys(command.healthy, True) | dict.fromkeys(command.unhealthy, False)
    for allocation_id, healthy in verdicts.items():
        allocation = work.allocations.get(allocation_id)
        if allocation is None or not is_part_of(work, allocation, deployment):
            raise NotFound(f"allocation {quoted(allocation_id)} not found in the deployment")
        health = allocation.health.judged(healthy, work.now_ns)
        work.update(work.allocations, allocation, health=health)
    if command.unhealthy:
        deployment = deployments.fail(work, deployment, "Failed due to unhealthy allocations")
    return _evaluate(work, deployment)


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
