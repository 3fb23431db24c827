"""The route table, what every request passes through, and how errors become answers."""

import logging
import re

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from roost.api import ui
from roost.api.access.guard import Guard
from roost.api.access.needs import ANYONE, need_of
from roost.api.replies import SHARED_LISTS, WATCHED_INDEX
from roost.api.requests import MAX_BODY_BYTES, Forbidden, check_url, job_of
from roost.api.routes import (
    allocations,
    authority,
    backups,
    catalogue,
    client,
    containers,
    contents,
    deployments,
    encryption,
    evaluations,
    events,
    images,
    job_files,
    job_reads,
    job_writes,
    joining,
    keyring,
    link,
    metrics,
    namespaces,
    networks,
    nodes,
    operator,
    policies,
    pools,
    rebalance,
    restarts,
    routing,
    search,
    servers,
    snapshots,
    stacks,
    status,
    tokens,
    variables,
    verdicts,
    volume_data,
    volume_moves,
    volumes,
    what_if,
)
from roost.api.services import SERVICES, Services, server_of, state_of
from roost.api.shared_events import SHARED_EVENTS
from roost.api.sharing import Shared
from roost.api.ui.files import add_files
from roost.model.commands import Conflict, NotFound, Overloaded, Refused, Unavailable
from roost.model.problem import InvalidJob, quoted
from roost.model.server_members import CLUSTER_HEADER, SERVERS_HEADER
from roost.server.auth import Unidentified

_RESOURCES = (
    job_files,
    job_writes,
    restarts,
    job_reads,
    verdicts,
    allocations,
    evaluations,
    deployments,
    nodes,
    what_if,
    joining,
    servers,
    pools,
    rebalance,
    namespaces,
    variables,
    contents,
    images,
    containers,
    catalogue,
    backups,
    volume_data,
    volume_moves,
    volumes,
    networks,
    encryption,
    routing,
    stacks,
    policies,
    tokens,
    operator,
    keyring,
    authority,
    snapshots,
    events,
    metrics,
    client,
    search,
    status,
    ui,
    link,
)
_STATUS: dict[type, int] = {
    Unidentified: 403,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    Overloaded: 429,
    Unavailable: 503,
}
_LAUNCH = re.compile(r"/(dispatch|periodic)-[^/]+$")
_VERSION_TAG = re.compile(r"/versions/.+/tag$")

_log = logging.getLogger(__name__)


def build_app(services: Services, forward: Middleware | None = None) -> web.Application:
    guard = Guard()
    middlewares = [_explain, *([forward] if forward else ()), guard.check, _check_target]
    app = web.Application(middlewares=middlewares, client_max_size=MAX_BODY_BYTES)
    app[SERVICES], app[SHARED_EVENTS], app[SHARED_LISTS] = services, Shared(), Shared()
    app.cleanup_ctx.append(guard.running)
    app.on_response_prepare.append(_add_cluster_headers)
    for route in routes():
        # Nomad takes POST wherever it takes PUT.
        for method in ("PUT", "POST") if route.method == "PUT" else (route.method,):
            app.router.add_route(method, route.path, route.handler)
    add_files(app)
    return app


def routes() -> list[web.RouteDef]:
    """A job's id may hold slashes, so the routes that end with one are tried last."""
    found = [each for module in _RESOURCES for each in module.routes if type(each) is web.RouteDef]
    return sorted(found, key=lambda route: route.path.endswith("{job:.+}"))


@web.middleware
async def _check_target(request: web.Request, handler: Handler) -> web.StreamResponse:
    if (region := request.query.get("region")) and region != "global":
        raise Refused(f'no region {quoted(region)}; this cluster is the region "global"')
    _check_job_path(request)
    return await handler(request)


def _check_job_path(request: web.Request) -> None:
    """A job's id may hold slashes, so an unknown route below a job reads as another job's id."""
    job = request.match_info.get("job", "")
    if "/" in job and request.path == f"/v1/job/{job}":
        # To remove a job that is gone succeeds, which a path that never named one must not.
        is_suspect = request.method == "DELETE" and not _LAUNCH.search(job)
        state, key = state_of(request), job_of(request)
        is_known = state.jobs.get(key) or state.claims_of_job[key]
        if (is_suspect or _VERSION_TAG.search(job)) and not is_known:
            raise web.HTTPNotFound


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        check_url(request)
        return await handler(request)
    except (Refused, InvalidJob) as refusal:
        response = _error(_STATUS.get(type(refusal), 400), str(refusal))
        if index := request.get(WATCHED_INDEX):
            response.headers["X-Nomad-Index"] = str(index)
        return response
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as unknown:
        return _error(unknown.status, f"Roost has no route {request.method} {quoted(request.path)}")
    except web.HTTPRequestEntityTooLarge:
        return _error(413, f"the request is over the limit of {MAX_BODY_BYTES:,} bytes")
    except (web.HTTPException, ConnectionError):
        raise
    except Exception:
        _log.exception("%s %r failed", request.method, request.path)
        return _error(500, "the server met a bug; its log has the details")


def _error(status: int, text: str) -> web.Response:
    body = text.encode(errors="replace")
    headers = {"X-Content-Type-Options": "nosniff"}
    return web.Response(
        status=status, body=body, content_type="text/plain", charset="utf-8", headers=headers
    )


async def _add_cluster_headers(request: web.Request, response: web.StreamResponse) -> None:
    """Each answer names its cluster, and one that a token has earned names the servers too."""
    del response.headers[hdrs.SERVER]  # It would tell strangers the versions of our libraries.
    for cluster in server_of(request).state.clusters:
        response.headers[CLUSTER_HEADER] = cluster.id
    election = request.app[SERVICES].election
    if election and response.status == 200 and need_of(request.match_info.handler) is not ANYONE:
        response.headers[SERVERS_HEADER] = ",".join(each.address for each in election.members)
