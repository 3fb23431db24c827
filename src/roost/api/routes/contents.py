"""The content of projects' files, and how the paths that a project binds stand on the nodes."""

import asyncio

from aiohttp import web

from roost.api.access.needs import NODE_CREDENTIAL, caller_of, capability, either, needs
from roost.api.found_data import ask_nodes
from roost.api.replies import reply
from roost.api.requests import STALL_S, Body, Forbidden, namespace, read_body
from roost.api.routes.variables import sealing_key
from roost.api.services import SERVICES, execute, state_of
from roost.api.views.project_binds import BindsOfStack
from roost.model.binds import contents_of
from roost.model.commands import NotFound, Refused
from roost.model.content import (
    CHUNK_BYTES,
    LENGTH_BYTES,
    MAX_TREE_BYTES,
    PutContent,
    Upload,
    digest_of,
    read_manifest,
)
from roost.model.problem import quoted
from roost.model.variable import variable_key

_PATH = "/v1/content/{digest}"
_SUBMITTER = capability("submit-job")
_LARGEST_MANIFEST_BYTES = 32 * 2**20
_CHUNKS_PER_COMMIT = 8
_MOST_BINDS = 1000

routes = web.RouteTableDef()


class _Digests(Body):
    digests: list[str] = []


class _Bind(Body):
    source: str
    targets: list[str] = []


class _Survey(Body):
    stack: str = ""
    folder: str = ""
    binds: list[_Bind] = []


@routes.put("/v1/contents/missing")
@needs(_SUBMITTER)
async def list_missing(request: web.Request) -> web.Response:
    digests, state = (await read_body(request, _Digests)).digests, state_of(request)
    space = namespace(request)
    missing = [each for each in digests if not state.contents.get(variable_key(space, each))]
    return reply(request, {"Missing": missing}, state.index)


@routes.put("/v1/contents/survey")
@needs(_SUBMITTER)
async def survey(request: web.Request) -> web.Response:
    body = await read_body(request, _Survey)
    if len(body.binds) > _MOST_BINDS:
        raise Refused(f"Binds is over the limit of {_MOST_BINDS:,} paths")
    binds = BindsOfStack(state_of(request), namespace(request), body.stack, body.folder)
    paths = tuple(path for each in body.binds for path in binds.paths_on_nodes(each.source))
    found = await ask_nodes(request, [each.id for each in state_of(request).nodes], paths)
    views = {each.source: binds.view(each.source, each.targets, found) for each in body.binds}
    return reply(request, views, state_of(request).index)


@routes.put(_PATH)
@needs(_SUBMITTER)
async def write_content(request: web.Request) -> web.Response:
    """Nothing is stored until all of it has come, so an upload that is cut off leaves nothing."""
    space, digest = namespace(request), request.match_info["digest"]
    data = await _piece(request, _LARGEST_MANIFEST_BYTES)
    if digest_of(data) != digest:
        raise Refused(f"the upload does not begin with the manifest {quoted(digest)}")
    try:
        listed = (await asyncio.to_thread(read_manifest, data)).chunks
    except ValueError as error:
        raise Refused(str(error)) from None
    chunks = await _chunks(request, space, set(listed))

    key, keyring = await sealing_key(request), request.app[SERVICES].keyring
    while chunks:
        some = [chunks.popitem() for _ in range(min(len(chunks), _CHUNKS_PER_COMMIT))]
        sealed = (Upload(name, keyring.seal(key, space, name, chunk)) for name, chunk in some)
        await execute(request, PutContent(space, key.id, tuple(sealed)))
    manifest = Upload(digest, keyring.seal(key, space, digest, data), listed)
    receipt = await execute(request, PutContent(space, key.id, (manifest,)))
    return reply(request, {"Digest": digest}, receipt.index)


@routes.get(_PATH)
@needs(either(_SUBMITTER, NODE_CREDENTIAL))
async def read_content(request: web.Request) -> web.Response:
    state, space, digest = state_of(request), namespace(request), request.match_info["digest"]
    if (node_id := caller_of(request).node_id) and not _runs_with(request, node_id, space, digest):
        raise Forbidden("Permission denied: a node reads content only for its allocations")
    content = state.contents.get(variable_key(space, digest))
    if content is None:
        raise NotFound(f"content {quoted(digest)} not found")
    return web.Response(
        body=request.app[SERVICES].keyring.unseal(state.cluster, content),
        content_type="application/octet-stream",
        headers={"Cache-Control": "no-store", "X-Nomad-Index": str(content.modify_index)},
    )


def _runs_with(request: web.Request, node_id: str, space: str, digest: str) -> bool:
    state = state_of(request)
    allocation = state.allocations.get(request.query.get("allocation", ""))
    if allocation is None or allocation.node_id != node_id or allocation.ended:
        return False
    manifests = contents_of(state.group_of(allocation))
    stored = filter(None, (state.contents.get(variable_key(space, each)) for each in manifests))
    is_listed = digest in manifests or any(digest in each.chunks for each in stored)
    return is_listed and state.versions[allocation.job_index].spec.namespace == space


async def _chunks(request: web.Request, space: str, listed: set[str]) -> dict[str, bytes]:
    """The rest of an upload, by digest."""
    chunks, size = {}, 0
    while chunk := await _piece(request, CHUNK_BYTES):
        if (size := size + len(chunk)) > MAX_TREE_BYTES:
            raise Refused(f"the upload is over the limit of {MAX_TREE_BYTES // 2**20} MiB")
        if (digest := digest_of(chunk)) not in listed:
            raise Refused("the upload has a chunk that its manifest does not list")
        chunks[digest] = chunk
    stored = state_of(request).contents
    if lacking := [e for e in listed - chunks.keys() if not stored.get(variable_key(space, e))]:
        raise Refused(f"the upload lacks {len(lacking):,} of its manifest's chunks")
    return chunks


async def _piece(request: web.Request, most_bytes: int) -> bytes:
    """An empty one ends the upload."""
    try:
        async with asyncio.timeout(STALL_S):
            size = int.from_bytes(await request.content.readexactly(LENGTH_BYTES))
            if size > most_bytes:
                raise Refused(f"a piece of the upload is over the limit of {most_bytes:,} bytes")
            return await request.content.readexactly(size)
    except (asyncio.IncompleteReadError, web.RequestPayloadError):
        raise Refused("the upload is cut off, or wrongly encoded") from None
    except TimeoutError:
        raise Refused(f"no more of the upload came for {STALL_S} s") from None
