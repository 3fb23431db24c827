"""Ids by prefix, for `nomad status` and shell completion."""

import heapq
from collections.abc import Iterable

from aiohttp import web

from roost.api.replies import reply
from roost.api.requests import Body, in_namespace, read_body
from roost.api.services import state_of
from roost.api.volumes import is_listed
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.model.registration import split_job_key

MAX_MATCHES = 20

routes = web.RouteTableDef()


class _Search(Body):
    prefix: str = ""
    context: str = "all"


@routes.put("/v1/search")
async def search(request: web.Request) -> web.Response:
    body, state = await read_body(request, _Search), state_of(request)
    contexts: dict[str, Iterable[str]] = {
        "jobs": (split_job_key(j.job)[1] for j in state.jobs if in_namespace(request, j.job)),
        "allocs": (a.id for a in state.allocations if in_namespace(request, a.job)),
        "evals": (e.id for e in state.evaluations if in_namespace(request, e.job)),
        "deployment": (d.id for d in state.deployments if in_namespace(request, d.job)),
        "nodes": (node.id for node in state.nodes),
        "node_pools": (pool.spec.name for pool in state.pools),
        "namespaces": (each.spec.name for each in state.namespaces),
        "vars": (each.path for each in state.variables if in_namespace(request, each.key)),
        "host_volumes": (volume.id for volume in state.volumes if is_listed(request, volume)),
        "volumes": (),  # Those of CSI, which `nomad volume` looks for as well.
    }
    if body.context != "all":
        if body.context not in contexts:
            raise Refused(
                f"Context is {quoted(body.context)}; it must be all, {', '.join(contexts)}"
            )
        contexts = {body.context: contexts[body.context]}
    found = {
        name: heapq.nsmallest(MAX_MATCHES + 1, (i for i in ids if i.startswith(body.prefix)))
        for name, ids in contexts.items()
    }
    answer = {
        "Matches": {name: ids[:MAX_MATCHES] or None for name, ids in found.items()},
        "Truncations": {name: len(ids) > MAX_MATCHES for name, ids in found.items()},
        "Index": state.index,
    }
    return reply(request, answer, state.index)
