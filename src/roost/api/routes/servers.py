"""Servers that join the cluster, and those that are removed from it."""

import asyncio
import time
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web

from roost.api.access.needs import ANYONE, MANAGEMENT, needs, secret_of
from roost.api.replies import reply
from roost.api.requests import Forbidden, read_bytes
from roost.api.services import SERVICES, state_of
from roost.model.commands import Refused
from roost.model.credentials import Invitation
from roost.model.server_joining import ADMIT_PATH, CHECK_PATH, PROMOTE_PATH, Application
from roost.server.auth import digest

if TYPE_CHECKING:
    from roost.server.managed.admission import Admission

routes = web.RouteTableDef()


@routes.put(CHECK_PATH)
@needs(ANYONE)
async def check(request: web.Request) -> web.Response:
    applying = await _applying(request)
    return _answer(await _admission(request).check(*applying, _dialled_ip(request)))


@routes.put(ADMIT_PATH)
@needs(ANYONE)
async def admit(request: web.Request) -> web.Response:
    applying = await _applying(request)
    return _answer(await _admission(request).admit(*applying, _dialled_ip(request)))


@routes.put(PROMOTE_PATH)
@needs(ANYONE)
async def promote(request: web.Request) -> web.Response:
    applying = await _applying(request)
    # A joiner that hangs up after it has got its vote has still used its token.
    await asyncio.shield(_admission(request).promote(*applying))
    return _answer(None)


@routes.delete("/v1/operator/server/{name}")
@needs(MANAGEMENT)
async def remove(request: web.Request) -> web.Response:
    members = request.app[SERVICES].members
    rest = await members.remove(request.match_info["name"])
    return reply(request, {"Summary": members.summary(rest)}, state_of(request).index)


async def _applying(request: web.Request) -> tuple[Invitation, Application]:
    found = state_of(request).invitations_with[digest(secret_of(request))]
    invitation = next((each for each in found if each.expires_ns > time.time_ns()), None)
    if invitation is None:
        raise Forbidden("Permission denied: the join token is unknown, expired or revoked")
    try:
        return invitation, msgspec.json.decode(await read_bytes(request), type=Application)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refused(f"the request's body is wrong: {error}") from None


def _admission(request: web.Request) -> "Admission":
    from roost.server.managed.admission import Admission  # It imports all that etcd needs.

    services = request.app[SERVICES]
    return Admission(services.server, services.members)


def _dialled_ip(request: web.Request) -> str:
    return str(request.get_extra_info("sockname")[0])


def _answer(body: object) -> web.Response:
    """Unlike `reply`, this tells no index to a caller that has only a join token."""
    headers = {"Cache-Control": "no-store"}
    return web.Response(
        body=msgspec.json.encode(body), content_type="application/json", headers=headers
    )
