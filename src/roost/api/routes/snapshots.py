"""Saving and restoring the whole state. Both stream, so the limit on a body does not apply."""

import asyncio
import base64
import hashlib

from aiohttp import web

from roost.api.access.needs import MANAGEMENT, admit, needs
from roost.api.replies import reply
from roost.api.requests import STALL_S, flag, streamed_body
from roost.api.services import SERVICES, server_of, state_of
from roost.server.restore import Restoration, snapshot_of

_PATH = "/v1/operator/snapshot"

routes = web.RouteTableDef()


@routes.get(_PATH)
@needs(MANAGEMENT)
async def save(request: web.Request) -> web.StreamResponse:
    state = state_of(request)
    index, chunks = state.index, snapshot_of(state, request.app[SERVICES].keyring)
    # Nomad's clients want the digest first. Encoding twice is cheap, and holds no copy in memory.
    digest, size = hashlib.sha256(), 0
    for chunk in chunks():
        digest.update(chunk)
        size += len(chunk)
        await asyncio.sleep(0)
    response = web.StreamResponse(
        headers={
            "Content-Type": "application/octet-stream",
            "Content-Length": str(size),
            "Cache-Control": "no-store",
            "Digest": f"sha-256={base64.b64encode(digest.digest()).decode()}",
            "X-Nomad-Index": str(index),
            "X-Nomad-KnownLeader": "true",
            "X-Nomad-LastContact": "0",
        }
    )
    await response.prepare(request)
    try:
        for chunk in chunks():
            async with asyncio.timeout(STALL_S):
                await response.write(chunk)
    except TimeoutError:
        if request.transport:
            request.transport.abort()
    return response


@routes.put(_PATH)
@needs(MANAGEMENT)
async def restore(request: web.Request) -> web.Response:
    force, keyring = flag(request, "force"), request.app[SERVICES].keyring
    restoration = await Restoration.read(streamed_body(request, "snapshot"))
    # The upload took a while, so the token is judged again, by the state that is replaced.
    index = await server_of(request).replace_state(
        lambda running: restoration.over(running, keyring, admit(request).token, force)
    )
    return reply(request, {"ClusterID": restoration.manifest.cluster_id, "Index": index}, index)
