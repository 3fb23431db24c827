"""Join tokens, the credentials that nodes get for them, and the authority that they pin."""

import secrets
import time
import uuid

from aiohttp import web
from msgspec import field

from roost.api.access.needs import ANYONE, MANAGEMENT, cluster, needs
from roost.api.replies import reply, reply_empty, reply_index, reply_list, watch
from roost.api.requests import Body, Forbidden, check_description, read_body
from roost.api.services import SERVICES, execute, state_of
from roost.api.views import Json
from roost.api.views.fields import timestamp
from roost.core.commands.admission import pool_on_joining
from roost.model.commands import (
    AdmitNode,
    Invite,
    MoveNode,
    NotFound,
    Refused,
    RevokeInvitation,
    RevokeNode,
)
from roost.model.credentials import AUTHORITY_PATH, JOIN_PATH, Invitation, JoinToken, pin_of
from roost.model.problem import quoted
from roost.model.record import HOUR
from roost.server.auth import digest, management_token
from roost.server.members import JOIN_WITH_STORE
from roost.server.watches import Topic

DEFAULT_TTL_NS = 24 * HOUR
LONGEST_TTL_NS = 3650 * 24 * HOUR
MAX_NODE_ID_LENGTH = 128

_SECRET_BYTES = 16

routes = web.RouteTableDef()


class _NewJoinToken(Body):
    ttl: int = field(default=DEFAULT_TTL_NS, name="TTL")
    description: str = ""
    node_id: str = ""
    node_pool: str = ""
    server: bool = False


class _Join(Body):
    node_id: str = ""
    node_pool: str = "default"  # Its --node-pool.


class _Move(Body):
    node_pool: str


@routes.get(AUTHORITY_PATH)
@needs(ANYONE)
async def read_authority(request: web.Request) -> web.Response:
    tls = request.app[SERVICES].tls
    if tls is None:
        raise NotFound("this server does not use TLS")
    return web.Response(body=tls.authority_pem, content_type="application/x-pem-file")


@routes.put(JOIN_PATH)
@needs(ANYONE)
async def join(request: web.Request) -> web.Response:
    invitation_id = _invitation_of(request)
    body = await read_body(request, _Join)
    node_id, state = body.node_id, state_of(request)
    if not (0 < len(node_id) <= MAX_NODE_ID_LENGTH and node_id.isprintable()):
        raise Refused(f"NodeID must be 1 to {MAX_NODE_ID_LENGTH} printable characters")
    granted = pool_on_joining(state, node_id, state.invitations.get(invitation_id))
    if body.node_pool not in ("default", granted):  # Or it would take another pool's work.
        raise Refused(
            f"it asks for the node pool {quoted(body.node_pool)}, and its join token is for "
            f"{quoted(granted)}; `roost join-token create --node-pool` makes one for another"
        )
    credential = f"roost-node-{secrets.token_hex(_SECRET_BYTES)}"
    receipt = await execute(request, AdmitNode(node_id, digest(credential), invitation_id))
    return reply(request, {"NodeID": node_id, "Credential": credential}, receipt.index)


@routes.put("/v1/join-token")
@needs(MANAGEMENT)
async def create_join_token(request: web.Request) -> web.Response:
    body = await read_body(request, _NewJoinToken, optional=True)
    check_description(body.description)
    if not 0 < body.ttl <= LONGEST_TTL_NS:
        raise Refused("TTL must be over zero and at most ten years")
    if body.server and request.app[SERVICES].members.has_operators_etcd:
        raise Refused(JOIN_WITH_STORE)
    tls = request.app[SERVICES].tls
    token = JoinToken(pin_of(tls.authority_pem) if tls else "", secrets.token_hex(_SECRET_BYTES))
    expires_ns = time.time_ns() + body.ttl
    command = Invite(
        str(uuid.uuid4()),
        digest(token.secret),
        expires_ns,
        body.description,
        body.node_id,
        body.node_pool,
        body.server,
    )
    receipt = await execute(request, command)
    return reply(request, _view(command) | {"Token": str(token)}, receipt.index)


@routes.get("/v1/join-tokens")
@needs(MANAGEMENT)
async def list_join_tokens(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("invitations"))
    found = [each for each in state_of(request).invitations if each.expires_ns > time.time_ns()]
    return await reply_list(request, found, _view, index)


@routes.delete("/v1/join-token/{id}")
@needs(MANAGEMENT)
async def revoke_join_token(request: web.Request) -> web.Response:
    return await reply_empty(request, RevokeInvitation(request.match_info["id"]))


@routes.put("/v1/node/{id}/revoke")
@needs(cluster("node", "write"))
async def revoke_node(request: web.Request) -> web.Response:
    """The answer names the join token that the machine may still hold, if that is still good."""
    node_id = request.match_info["id"]
    receipt = await execute(request, RevokeNode(node_id))
    state = state_of(request)
    invitation = state.invitations.get(state.credentials[node_id].invitation_id)
    open_id = invitation.id if invitation and invitation.expires_ns > time.time_ns() else ""
    return reply(request, {"JoinTokenID": open_id}, receipt.index)


@routes.put("/v1/node/{id}/pool")
@needs(MANAGEMENT)
async def move_node(request: web.Request) -> web.Response:
    pool = (await read_body(request, _Move)).node_pool
    return await reply_index(request, MoveNode(request.match_info["id"], pool))


def _invitation_of(request: web.Request) -> str:
    """The id of the request's join token, or nothing if it has a management token."""
    state, now_ns = state_of(request), time.time_ns()
    secret = request.headers.get("X-Nomad-Token", "")
    for invitation in state.invitations_with[digest(secret)]:
        if invitation.expires_ns <= now_ns:
            raise Forbidden("Permission denied: the join token has expired")
        return invitation.id
    if not management_token(state, secret, now_ns):
        raise Forbidden("Permission denied: the join token is unknown, expired or revoked")
    return ""


def _view(invitation: Invitation | Invite) -> Json:
    return {
        "ID": invitation.id,
        "Description": invitation.description,
        "NodeID": invitation.node_id,
        "NodePool": invitation.node_pool,
        "Server": invitation.for_server,
        "UsedBy": invitation.server_name if isinstance(invitation, Invitation) else "",
        "ExpirationTime": timestamp(invitation.expires_ns),
    }
