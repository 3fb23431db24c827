"""Node pools."""

import logging
from collections.abc import Iterator

from aiohttp import web
from msgspec import field

from roost.api.access.needs import ANY_TOKEN, Need, both, caller_of, cluster, lacking, needs
from roost.api.replies import reply, reply_empty, reply_list, watch
from roost.api.requests import Body, check_description, check_meta, name_of, read_body, row_of
from roost.api.routes.job_reads import IN_SUMMARY, reply_jobs
from roost.api.routes.nodes import reply_nodes
from roost.api.routes.operator import algorithm_of
from roost.api.services import execute, state_of
from roost.api.views.cluster import pool_view
from roost.model.cluster import PoolSpec
from roost.model.commands import DeletePool, PutPool
from roost.model.problem import quoted
from roost.model.record import HOUR
from roost.server.auth import Caller
from roost.server.watches import Topic

_USUAL_TTL = (0, "", "0s", 24 * HOUR, "24h", "24h0m0s")  # Nomad gives every pool a day.

routes = web.RouteTableDef()

_log = logging.getLogger(__name__)


class _Scheduling(Body):
    scheduler_algorithm: str | None = None
    memory_oversubscription_enabled: bool | None = None


class _Pool(Body):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    scheduler_configuration: _Scheduling = field(default_factory=_Scheduling)
    node_identity_ttl: str | int = field(default=0, name="NodeIdentityTTL")


def _on_pool(capability: str) -> Need:
    """Where the path names no pool, the handler checks the one in the body."""

    def is_met(request: web.Request, caller: Caller) -> bool:
        if "id" not in request.match_info:
            return not caller.node_id
        return caller.grants.node_pool(request.match_info["id"], capability)

    return Need(f"node_pool:{capability}", is_met)


@routes.get("/v1/node/pools")
@needs(ANY_TOKEN)
async def list_pools(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("pools"))
    grants = caller_of(request).grants
    pools = [each for each in state_of(request).pools if grants.node_pool(each.spec.name, "read")]
    return await reply_list(request, pools, pool_view, index, id_of=lambda pool: pool.spec.name)


@routes.get("/v1/node/pool/{id}")
@needs(_on_pool("read"))
async def read_pool(request: web.Request) -> web.Response:
    index = await watch(request, Topic("pools", "row", request.match_info["id"]))
    return reply(request, pool_view(row_of(request, state_of(request).pools, "node pool")), index)


@routes.get("/v1/node/pool/{id}/nodes")
@needs(both(_on_pool("read"), cluster("node", "read")))
async def list_nodes(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("nodes"), Topic("peers"))
    state = state_of(request)
    name = row_of(request, state.pools, "node pool").spec.name
    found = [each for each in state.nodes if name in ("all", each.fingerprint.node_pool)]
    return await reply_nodes(request, found, index)


@routes.get("/v1/node/pool/{id}/jobs")
@needs(_on_pool("read"))
async def list_jobs(request: web.Request) -> web.StreamResponse:
    index = await watch(request, *map(Topic, IN_SUMMARY))
    state = state_of(request)
    name = row_of(request, state.pools, "node pool").spec.name
    found = [each for each in state.jobs if state.versions[each.job_index].spec.node_pool == name]
    return await reply_jobs(request, found, index, "read-job")


@routes.put("/v1/node/pools")
@routes.put("/v1/node/pool/{id}")
@needs(_on_pool("write"))
async def apply(request: web.Request) -> web.Response:
    body = await read_body(request, _Pool)
    name = name_of(request, "pool", body.name)
    if not caller_of(request).grants.node_pool(name, "write"):
        raise lacking("node_pool:write")
    receipt = await execute(request, PutPool(_spec(name, body)))
    warnings = list(_warnings(body))
    for warning in warnings:  # Nomad's command line does not show them.
        _log.warning("node pool %s: %s", quoted(name), warning)
    return reply(request, {"Warnings": warnings} if warnings else None, receipt.index)


@routes.delete("/v1/node/pool/{id}")
@needs(_on_pool("delete"))
async def delete(request: web.Request) -> web.Response:
    return await reply_empty(request, DeletePool(request.match_info["id"]))


def _warnings(body: _Pool) -> Iterator[str]:
    if body.node_identity_ttl not in _USUAL_TTL:
        yield "NodeIdentityTTL has no effect: a node's credential lasts until it is revoked"
    if body.scheduler_configuration.memory_oversubscription_enabled is False:
        yield "MemoryOversubscriptionEnabled has no effect: memory_max is always honoured"


def _spec(name: str, body: _Pool) -> PoolSpec:
    check_meta(body.meta)
    check_description(body.description)
    algorithm = algorithm_of(body.scheduler_configuration.scheduler_algorithm)
    return PoolSpec(name, body.description, body.meta, algorithm)
