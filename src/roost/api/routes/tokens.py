"""Tokens. A secret is in the answer that makes it, and after that only its bearer knows it."""

import asyncio
import hmac
import logging
import time
import uuid
from datetime import datetime
from pathlib import Path

from aiohttp import web
from msgspec import field

from roost.api.access.needs import ANY_TOKEN, ANYONE, MANAGEMENT, caller_of, needs, secret_of
from roost.api.replies import reply, reply_empty, reply_list, watch
from roost.api.requests import Body, Forbidden, flag, name_of, read_body
from roost.api.routes.policies import Reference, is_import, is_uuid
from roost.api.services import SERVICES, execute, state_of
from roost.api.views.acl import ANONYMOUS_TOKEN, token_stub, token_view
from roost.model.acl import BOOTSTRAP_FILE, CreateToken, DeleteToken, Token, TokenSpec, UpdateToken
from roost.model.commands import NotFound, Refused
from roost.model.duration import parse_duration
from roost.model.problem import did_you_mean, quoted
from roost.model.record import MILLISECOND, SECOND
from roost.server.auth import digest, management_token
from roost.server.watches import Topic
from roost.state.tables import Tables

_LONGEST_NAME = 256
_BOOTSTRAP_SPEC = TokenSpec("Bootstrap Token", management=True, is_global=True)
_ALREADY_DONE = "ACL bootstrap already done"  # Scripts for Nomad match on these very words.
_MOST_BYTES = 4096  # Of a bootstrap's body, and of its file.
_log = logging.getLogger(__name__)

routes = web.RouteTableDef()


class _Token(Body):
    accessor_id: str = ""
    secret_id: str = ""
    name: str = ""
    type: str = ""
    policies: list[str] = []
    roles: list[Reference] = []
    is_global: bool = field(default=False, name="Global")
    expiration_time: datetime | None = None
    lifetime: str | int = field(default=0, name="ExpirationTTL")


class _Bootstrap(Body):
    bootstrap_secret: str = ""


@routes.get("/v1/acl/tokens")
@needs(MANAGEMENT)
async def list_tokens(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("tokens"))
    state = state_of(request)
    return await reply_list(
        request,
        [each for each in state.tokens if each.spec.is_global or not flag(request, "global")],
        lambda each: token_stub(state, each),
        index,
        id_of=lambda each: each.accessor_id,
        order=lambda each: f"{each.create_index:019d}.{each.accessor_id}",
    )


@routes.get("/v1/acl/token/self")
@needs(ANY_TOKEN)
async def read_own(request: web.Request) -> web.Response:
    state, token = state_of(request), caller_of(request).token
    view = token_view(state, token, secret_of(request)) if token else ANONYMOUS_TOKEN
    return reply(request, view, state.index)


@routes.get("/v1/acl/token/{id}")
@needs(ANY_TOKEN)
async def read_token(request: web.Request) -> web.Response:
    accessor_id, caller = request.match_info["id"], caller_of(request)
    if not (caller.grants.management or (caller.token and caller.token.accessor_id == accessor_id)):
        raise Forbidden("Permission denied: a client token reads only itself")
    index = await watch(request, Topic("tokens", "row", accessor_id))
    return reply(request, token_view(state_of(request), _stored(request, accessor_id)), index)


@routes.put("/v1/acl/token")
@routes.put("/v1/acl/token/{id}")
@needs(MANAGEMENT)
async def write_token(request: web.Request) -> web.Response:
    body = await read_body(request, _Token)
    given = name_of(request, "token", body.accessor_id)
    spec = _spec(state_of(request), body)
    expires_ns, lifetime_ns = _expiry(body)
    if body.secret_id and is_import(request, state_of(request).tokens, given):
        if not is_uuid(body.secret_id):
            raise Refused("an imported token's SecretID must be a UUID")
        # An export has both, and the time is what is left of the lifetime.
        lifetime_ns = 0 if expires_ns else lifetime_ns
        return await _issue(request, spec, body.secret_id, expires_ns, lifetime_ns, given)
    if given:
        _check_unchanged(_stored(request, given), body)
        index = (await execute(request, UpdateToken(given, spec))).index
        return reply(request, token_view(state_of(request), _stored(request, given)), index)
    if body.secret_id:
        raise Refused("a new token's SecretID is made by the server")
    if expires_ns and lifetime_ns:
        raise Refused("give ExpirationTTL or ExpirationTime, not both")
    return await _issue(request, spec, str(uuid.uuid4()), expires_ns, lifetime_ns)


@routes.delete("/v1/acl/token/{id}")
@needs(MANAGEMENT)
async def delete(request: web.Request) -> web.Response:
    return await reply_empty(request, DeleteToken(request.match_info["id"]))


async def _issue(
    request: web.Request,
    spec: TokenSpec,
    secret: str,
    expires_ns: int = 0,
    lifetime_ns: int = 0,
    accessor_id: str = "",
) -> web.Response:
    command = CreateToken(
        accessor_id or str(uuid.uuid4()), digest(secret), spec, expires_ns, lifetime_ns
    )
    index = (await execute(request, command)).index
    token = _stored(request, command.accessor_id)
    return reply(request, token_view(state_of(request), token, secret), index)


def _stored(request: web.Request, accessor_id: str) -> Token:
    token = state_of(request).tokens.get(accessor_id)
    if token is None:
        raise NotFound("ACL token not found")  # Nomad's clients match on these very words.
    return token


def _spec(state: Tables, body: _Token) -> TokenSpec:
    if body.type not in ("client", "management"):
        raise Refused(f'a token\'s Type is "client" or "management", not {quoted(body.type)}')
    if len(body.name) > _LONGEST_NAME:
        raise Refused(f"Name is over the limit of {_LONGEST_NAME} characters")
    ids = {role.spec.name: role.id for role in state.roles}
    roles = {named.id or ids.get(named.name, ""): named for named in body.roles}
    for role_id, named in roles.items():
        if not state.roles.get(role_id):
            hint = did_you_mean(named.name, ids)
            raise Refused(f"there is no role {quoted(named.id or named.name)}{hint}")
    policies = tuple(dict.fromkeys(body.policies))
    return TokenSpec(body.name, body.type == "management", policies, tuple(roles), body.is_global)


def _expiry(body: _Token) -> tuple[int, int]:
    """The moment and the lifetime, each 0 if it is not given."""
    moment, lifetime = body.expiration_time, body.lifetime or 0
    if moment and moment.tzinfo is None:
        raise Refused("ExpirationTime needs a time zone, as in 2030-01-01T00:00:00Z")
    try:
        lifetime_ns = parse_duration(lifetime) if isinstance(lifetime, str) else lifetime
    except ValueError as error:
        raise Refused(f"ExpirationTTL is wrong: {error}") from None
    if lifetime_ns < 0:
        raise Refused("ExpirationTTL cannot be negative")
    # The epoch itself must not pass for "never".
    return max(round(moment.timestamp() * 1000) * MILLISECOND, 1) if moment else 0, lifetime_ns


def _check_unchanged(token: Token, body: _Token) -> None:
    """Clients send back the whole token as they read it, though their clocks may round."""
    expires_ns, lifetime_ns = _expiry(body)
    moments = (expires_ns, lifetime_ns and token.create_ns + lifetime_ns)
    if any(moment and abs(moment - token.expires_ns) >= SECOND for moment in moments):
        raise Refused("a token's expiry cannot be changed; create another token")
    if body.secret_id and digest(body.secret_id) != token.digest:
        raise Refused("a token's secret cannot be changed; create another token")


@routes.put("/v1/acl/bootstrap")
@needs(ANYONE)
async def bootstrap(request: web.Request) -> web.Response:
    """Being the first to ask, which is enough for Nomad, never is.

    The caller shows a management token, or a secret that is also in the leader's data folder.
    """
    if request.body_exists and not 0 < (request.content_length or 0) <= _MOST_BYTES:
        raise Refused(f"the request's body needs a Content-Length of at most {_MOST_BYTES:,}")
    secret = (await read_body(request, _Bootstrap, optional=True)).bootstrap_secret.strip()
    file = request.app[SERVICES].data_dir / BOOTSTRAP_FILE
    is_in_file = bool(secret) and await asyncio.to_thread(_holds, file, secret)
    state, now_ns = state_of(request), time.time_ns()
    if token := management_token(state, secret, now_ns):
        return reply(request, token_view(state, token, secret), state.index)
    if not (is_in_file or management_token(state, secret_of(request), now_ns)):
        raise Refused(
            f"{_ALREADY_DONE}: a cluster has a management token from its first start. Give that, "
            "or, if all are lost, run `roost acl bootstrap --data-dir DIR` on the leading server"
        )
    if secret and not is_uuid(secret):
        raise Refused("a bootstrap secret must be a UUID")
    if is_in_file:
        await asyncio.to_thread(_use_up, file)
        _log.warning("a management token is being made from %s", file)
    elif any(each.spec == _BOOTSTRAP_SPEC for each in state.tokens):
        raise Refused(
            f"{_ALREADY_DONE}; `roost acl token create --type management` makes more tokens"
        )
    return await _issue(request, _BOOTSTRAP_SPEC, secret or str(uuid.uuid4()))


def _holds(path: Path, secret: str) -> bool:
    try:
        with path.open(errors="surrogateescape") as file:
            return hmac.compare_digest(digest(file.read(_MOST_BYTES).strip()), digest(secret))
    except FileNotFoundError:
        return False
    except OSError as error:
        _log.warning("cannot read %s: %s", path, error.strerror)
        return False


def _use_up(path: Path) -> None:
    """Or else it could bring its token back after that was deleted."""
    try:
        path.unlink()
    except OSError as error:
        raise Refused(f"the server cannot remove {path}: {error.strerror}") from None
