"""Built images: their upload, and their way to nodes and to other servers."""

import asyncio
import zlib
from collections.abc import Callable
from typing import Annotated

import msgspec
from aiohttp import web

from roost.api.access.needs import ANYONE, NODE_CREDENTIAL, caller_of, capability, either, needs
from roost.api.image_tags import find_in_registries
from roost.api.replies import reply, reply_index
from roost.api.requests import Body, Forbidden, namespace, number, read_body, streamed_body
from roost.api.services import SERVICES, state_of
from roost.model.built_image import (
    MOST_LAYERS,
    PIECE_BYTES,
    Blob,
    BuiltImage,
    PutImage,
    built_ids,
    image_key,
)
from roost.model.commands import Conflict, NotFound, Refused, Unavailable
from roost.model.problem import quoted
from roost.server.blob_mirror import BLOB_PATH, PROOF_HEADER

_SUBMITTER = capability("submit-job")
_READER = either(_SUBMITTER, NODE_CREDENTIAL)
_GZIP = 16 + zlib.MAX_WBITS

routes = web.RouteTableDef()


class _Digests(Body, forbid_unknown_fields=True):
    digests: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MOST_LAYERS + 1)]


class _Names(Body, forbid_unknown_fields=True):
    names: Annotated[list[str], msgspec.Meta(max_length=1000)]


@routes.put("/v1/images/lookup")
@needs(_SUBMITTER)
async def look_up(request: web.Request) -> web.Response:
    found = await find_in_registries(request, (await read_body(request, _Names)).names)
    return reply(request, {"Found": found}, state_of(request).index)


@routes.put("/v1/images/missing")
@needs(_SUBMITTER)
async def list_missing(request: web.Request) -> web.Response:
    sizes = await _sizes(request)
    missing = [digest for digest, size in sizes if size is None]
    return reply(request, {"Missing": list(dict.fromkeys(missing))}, state_of(request).index)


@routes.put("/v1/images/blob/{digest}")
@needs(_SUBMITTER)
async def write_blob(request: web.Request) -> web.Response:
    """The body is compressed with gzip."""
    digest, inflater = request.match_info["digest"], zlib.decompressobj(_GZIP)

    def inflate(write: Callable[[bytes], None], data: bytes) -> None:
        while piece := inflater.decompress(data, PIECE_BYTES):
            write(piece)
            data = inflater.unconsumed_tail

    try:
        with request.app[SERVICES].blobs.writing(_namespace(request), digest) as write:
            async for data in streamed_body(request, "blob"):
                await asyncio.to_thread(inflate, write, data)
            await asyncio.to_thread(write, b"")
    except zlib.error as error:
        raise Refused(f"the body is not sound gzip: {error}") from None
    except OSError as error:
        raise Refused(f"the blob cannot be stored: {error.strerror}") from None
    return reply(request, {"Digest": digest}, state_of(request).index)


@routes.put("/v1/images")
@needs(_SUBMITTER)
async def write_image(request: web.Request) -> web.Response:
    sizes = await _sizes(request)
    blobs = tuple(Blob(digest, size) for digest, size in sizes if size is not None)
    if len(blobs) < len(sizes):
        raise Conflict("some of the image's blobs are not stored; upload it again")
    return await reply_index(request, PutImage(_namespace(request), blobs), ID=blobs[0].digest)


@routes.get("/v1/image/{id}")
@needs(_READER)
async def read_image(request: web.Request) -> web.Response:
    image = _image(request)
    blobs = [{"Digest": each.digest, "Size": each.size_bytes} for each in image.blobs]
    return reply(request, {"ID": image.id, "Blobs": blobs}, image.modify_index)


@routes.get("/v1/image/{id}/blob/{digest}")
@needs(_READER)
async def read_blob(request: web.Request) -> web.Response:
    image, digest = _image(request), request.match_info["digest"]
    if not any(each.digest == digest for each in image.blobs):
        raise NotFound(f"image {image.id} has no blob {quoted(digest)}")
    return await _piece(request, image.namespace)


@routes.get(BLOB_PATH)
@needs(ANYONE)
async def hand_to_server(request: web.Request) -> web.Response:
    proof, keyring = request.headers.get(PROOF_HEADER, ""), request.app[SERVICES].keyring
    if not keyring.is_proof(proof, request.path):
        raise Forbidden("Permission denied")
    return await _piece(request, request.match_info["namespace"])


def _namespace(request: web.Request) -> str:
    if not state_of(request).namespaces.get(space := namespace(request)):
        raise Refused(f"there is no namespace {quoted(space)}")
    return space


async def _sizes(request: web.Request) -> list[tuple[str, int | None]]:
    digests, space = (await read_body(request, _Digests)).digests, _namespace(request)
    size_of = request.app[SERVICES].blobs.size_of
    return await asyncio.to_thread(lambda: [(e, size_of(space, e, renews=True)) for e in digests])


def _image(request: web.Request) -> BuiltImage:
    state, space, id = state_of(request), namespace(request), request.match_info["id"]
    if node_id := caller_of(request).node_id:
        user = state.allocations.get(request.query.get("allocation", ""))
        is_own = user and user.node_id == node_id and user.job.startswith(f"{space}/")
        if not (user and is_own and not user.ended and id in built_ids(state.group_of(user))):
            raise Forbidden("Permission denied: a node reads images only for its allocations")
    if image := state.images.get(image_key(space, id)):
        return image
    raise NotFound(f"image {quoted(id)} not found")


async def _piece(request: web.Request, space: str) -> web.Response:
    read, digest = request.app[SERVICES].blobs.read, request.match_info["digest"]
    piece = await asyncio.to_thread(read, space, digest, min(number(request, "offset") or 0, 2**62))
    if piece is None:
        raise Unavailable("the server lacks a part of it; if that lasts, deploy the stack again")
    return web.Response(body=piece, content_type="application/octet-stream")
