"""Deployments."""

from functools import partial

from aiohttp import web
from msgspec import field

from roost.api.access.needs import capability, capability_over, demand, needs, visible
from roost.api.replies import acknowledge, reply, reply_list, watch
from roost.api.requests import Body, read_body, row_of
from roost.api.routes.allocations import reply_allocations
from roost.api.services import execute, state_of
from roost.api.views.deployments import deployment_view
from roost.api.views.fields import oldest_first
from roost.core.versions import is_part_of
from roost.model.commands import (
    Command,
    FailDeployment,
    JudgeAllocations,
    PauseDeployment,
    PromoteDeployment,
    Refused,
)
from roost.model.problem import quoted
from roost.model.registration import split_job_key
from roost.server.watches import Topic

routes = web.RouteTableDef()


class _Promote(Body):
    all: bool = False
    groups: tuple[str, ...] = ()


class _Pause(Body):
    pause: bool


class _Health(Body):
    healthy: tuple[str, ...] = field(default=(), name="HealthyAllocationIDs")
    unhealthy: tuple[str, ...] = field(default=(), name="UnhealthyAllocationIDs")


@routes.get("/v1/deployments")
@needs(capability("read-job"))
async def list_deployments(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("deployments"))
    state, shows = state_of(request), visible(request)
    found = [each for each in state.deployments if shows(each.job)]
    view = partial(deployment_view, state)
    return await reply_list(request, found, view, index, order=oldest_first)


@routes.get("/v1/deployment/{id}")
@needs(capability_over("deployments", "read-job"))
async def read_deployment(request: web.Request) -> web.Response:
    index = await watch(request, Topic("deployments", "row", request.match_info["id"]))
    state = state_of(request)
    deployment = row_of(request, state.deployments, "deployment")
    return reply(request, deployment_view(state, deployment), index)


@routes.get("/v1/deployment/allocations/{id}")
@needs(capability_over("deployments", "read-job"))
async def list_allocations(request: web.Request) -> web.StreamResponse:
    deployment = row_of(request, state_of(request).deployments, "deployment")
    index = await watch(request, Topic("allocations", "job", deployment.job))
    of_job = state_of(request).allocations_of_job[deployment.job]
    demand(request, split_job_key(deployment.job)[0])  # The deployment may be gone by now.
    found = [each for each in of_job if is_part_of(state_of(request), each, deployment)]
    return await reply_allocations(request, found, index)


@routes.put("/v1/deployment/promote/{id}")
@needs(capability_over("deployments", "promote-deployment", "submit-job"))
async def promote(request: web.Request) -> web.Response:
    body = await read_body(request, _Promote, optional=True)
    groups = None if body.all or not body.groups else body.groups
    return await _update(request, PromoteDeployment(request.match_info["id"], groups))


@routes.put("/v1/deployment/pause/{id}")
@needs(capability_over("deployments", "pause-deployment", "submit-job"))
async def pause(request: web.Request) -> web.Response:
    body = await read_body(request, _Pause)
    return await _update(request, PauseDeployment(request.match_info["id"], body.pause))


@routes.put("/v1/deployment/fail/{id}")
@needs(capability_over("deployments", "fail-deployment", "submit-job"))
async def fail(request: web.Request) -> web.Response:
    return await _update(request, FailDeployment(request.match_info["id"]))


@routes.put("/v1/deployment/allocation-health/{id}")
@needs(capability_over("deployments", "set-alloc-health-deployment", "submit-job"))
async def judge(request: web.Request) -> web.Response:
    body = await read_body(request, _Health)
    if not (body.healthy or body.unhealthy):
        raise Refused("HealthyAllocationIDs or UnhealthyAllocationIDs must name an allocation")
    if both := set(body.healthy) & set(body.unhealthy):
        raise Refused(f"allocation {quoted(min(both))} is named as both healthy and unhealthy")
    command = JudgeAllocations(request.match_info["id"], body.healthy, body.unhealthy)
    return await _update(request, command)


async def _update(request: web.Request, command: Command) -> web.Response:
    receipt = await execute(request, command)
    more = {"DeploymentModifyIndex": receipt.index, "RevertedJobVersion": receipt.reverted_to}
    return acknowledge(request, receipt, **more)
