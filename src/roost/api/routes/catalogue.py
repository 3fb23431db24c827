"""The service catalogue, which holds the services of both providers."""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial

from aiohttp import web

from roost.api.access.needs import (
    NODE_CREDENTIAL,
    caller_of,
    capability,
    capability_over,
    either,
    needs,
    visible,
)
from roost.api.replies import matching, reply, reply_list, watch
from roost.api.requests import JOB_PATH, job_of, namespace, row_of
from roost.api.services import state_of
from roost.api.views.catalogue import entry_view
from roost.model.allocation import Allocation
from roost.model.commands import Refused
from roost.model.problem import quoted
from roost.server.catalogue import Entry, entries_of
from roost.server.watches import Topic, service_topic

_CATALOGUE = either(capability("read-job"), NODE_CREDENTIAL)

routes = web.RouteTableDef()


@routes.get("/v1/services")
@needs(_CATALOGUE)
async def list_services(request: web.Request) -> web.Response:
    index = await watch(request, Topic("services"))
    state, shows = state_of(request), _shown(request)
    found = _entries(each for each in state.providers[True] if shows(each.job))
    tags: dict[str, dict[str, set[str]]] = {}
    for entry in await matching(request, found, partial(entry_view, state)):
        named = tags.setdefault(entry.namespace, {})
        named.setdefault(entry.service.name, set()).update(entry.tags)
    answer = [
        {
            "Namespace": space,
            "Services": [{"ServiceName": n, "Tags": sorted(named[n])} for n in sorted(named)],
        }
        for space, named in sorted(tags.items())
    ]
    return reply(request, answer, index)


@routes.get("/v1/service/{name}")
@needs(_CATALOGUE)
async def read_service(request: web.Request) -> web.StreamResponse:
    space, name = namespace(request), request.match_info["name"]
    everywhere = space == "*"
    index = await watch(request, Topic("services") if everywhere else service_topic(space, name))
    state, shows = state_of(request), _shown(request)
    providers = state.providers[True] if everywhere else state.providers_of[space, name]
    entries = _entries(each for each in providers if shows(each.job))
    found = [each for each in entries if each.service.name == name]
    if choice := request.query.get("choose"):
        view = partial(entry_view, state)
        chosen = _choose(await matching(request, found, view), choice)
        return reply(request, list(map(view, chosen)), index)
    return await _reply_entries(request, found, index)


@routes.delete("/v1/service/{name}/{id}")
@needs(capability("delete-service-registration", "submit-job"))
async def delete_instance(request: web.Request) -> web.Response:
    raise Refused("an instance leaves the catalogue with its allocation; stop that instead")


@routes.get(JOB_PATH + "/services")
@needs(capability("read-job"))
async def list_of_job(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("allocations", "job", job_of(request)))
    found = _entries(state_of(request).allocations_of_job[job_of(request)])
    return await _reply_entries(request, found, index)


@routes.get("/v1/allocation/{id}/services")
@needs(capability_over("allocations", "read-job"))
async def list_of_allocation(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("allocations", "row", request.match_info["id"]))
    allocation = row_of(request, state_of(request).allocations, "allocation")
    return await _reply_entries(request, entries_of(allocation), index)


def _shown(request: web.Request) -> Callable[[str], bool]:
    """A node answers the DNS questions of every namespace's tasks."""
    if not caller_of(request).node_id:
        return visible(request)
    wanted = namespace(request)
    return lambda key: wanted in ("*", key.partition("/")[0])


def _entries(allocations: Iterable[Allocation]) -> list[Entry]:
    return [entry for each in allocations for entry in entries_of(each)]


async def _reply_entries(
    request: web.Request, found: Iterable[Entry], index: int
) -> web.StreamResponse:
    return await reply_list(request, found, partial(entry_view, state_of(request)), index)


def _choose(entries: Iterable[Entry], choice: str) -> list[Entry]:
    """Rendezvous hashing: a key keeps its instances for as long as they last."""
    count, bar, key = choice.partition("|")
    if not (bar and count.isascii() and count.isdigit() and len(count) < 10):
        raise Refused(f'the parameter choose is {quoted(choice)}; it must be like "2|some-key"')

    def rank(entry: Entry) -> bytes:
        return hashlib.sha256(f"{key}|{entry.id}".encode()).digest()

    return sorted(entries, key=rank)[: int(count)]
