"""Ids by prefix, for `nomad status` and shell completion."""

import heapq
from collections.abc import Iterable

from aiohttp import web

from roost.api.access.needs import ANY_TOKEN, caller_of, needs, visible
from roost.api.access.variables import TokenScope
from roost.api.replies import reply
from roost.api.requests import Body, namespace, read_body
from roost.api.services import state_of
from roost.api.views.volumes import is_dynamic
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.model.registration import split_job_key

MAX_MATCHES = 20

routes = web.RouteTableDef()


class _Search(Body):
    prefix: str = ""
    context: str = "all"


@routes.put("/v1/search")
@needs(ANY_TOKEN)
async def search(request: web.Request) -> web.Response:
    body = await read_body(request, _Search)
    state, contexts = state_of(request), _contexts(request)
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


def _contexts(request: web.Request) -> dict[str, Iterable[str]]:
    """Each has what the caller would be shown in its list."""
    state, grants = state_of(request), caller_of(request).grants
    lists, reads = visible(request, "list-jobs", "read-job"), visible(request, "read-job")
    shows_volume, variables = visible(request, "host-volume-read"), TokenScope(grants)
    wanted = namespace(request)
    return {
        "jobs": (split_job_key(each.job)[1] for each in state.jobs if lists(each.job)),
        "allocs": (each.id for each in state.allocations if reads(each.job)),
        "evals": (each.id for each in state.evaluations if reads(each.job)),
        "deployment": (each.id for each in state.deployments if reads(each.job)),
        "nodes": (node.id for node in state.nodes) if grants.area("node", "read") else (),
        "node_pools": (p.spec.name for p in state.pools if grants.node_pool(p.spec.name, "read")),
        "namespaces": (n.spec.name for n in state.namespaces if grants.namespace(n.spec.name)),
        "vars": (
            each.path
            for each in state.variables
            if wanted in ("*", each.namespace)
            and variables.allows(each.namespace, each.path, "list")
        ),
        "host_volumes": (
            each.id
            for each in state.volumes
            if is_dynamic(each) and shows_volume(each.spec.namespace)
        ),
        "volumes": (),  # Those of CSI, which `nomad volume` looks for as well.
    }
