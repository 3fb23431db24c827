"""Getting a management token. Being the first to ask, which is enough for Nomad, never is.

The caller shows a management token, or a secret that is also in a file in the leader's data folder.
"""

import asyncio
import hmac
import logging
import time
import uuid
from pathlib import Path

from aiohttp import web

from roost.api.access.needs import ANYONE, needs, secret_of
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.routes.acl.roles import is_uuid
from roost.api.routes.acl.tokens import issue
from roost.api.services import SERVICES, state_of
from roost.api.views.acl import token_view
from roost.model.acl.records import BOOTSTRAP_FILE, TokenSpec
from roost.model.commands import Refused
from roost.server.auth import digest, management_token

_SPEC = TokenSpec("Bootstrap Token", management=True, is_global=True)
_DONE = "ACL bootstrap already done"  # Scripts for Nomad match on these very words.
_MOST_BYTES = 4096

routes = web.RouteTableDef()

_log = logging.getLogger(__name__)


class _Bootstrap(Body):
    bootstrap_secret: str = ""


@routes.put("/v1/acl/bootstrap")
@needs(ANYONE)
async def bootstrap(request: web.Request) -> web.Response:
    if request.body_exists and not 0 < (request.content_length or 0) <= _MOST_BYTES:
        raise Refused(f"the request's body needs a Content-Length of at most {_MOST_BYTES:,}")
    secret = (await read_body(request, _Bootstrap, optional=True)).bootstrap_secret.strip()
    file = request.app[SERVICES].data_dir / BOOTSTRAP_FILE
    vouched = bool(secret) and await asyncio.to_thread(_holds, file, secret)
    state, now_ns = state_of(request), time.time_ns()
    if token := management_token(state, secret, now_ns):
        return reply(request, token_view(state, token, secret), state.index)
    if not (vouched or management_token(state, secret_of(request), now_ns)):
        raise Refused(
            f"{_DONE}: a cluster has a management token from its first start. Give that, or, if "
            "all are lost, run `roost acl bootstrap --data-dir DIR` on the leading server"
        )
    if secret and not is_uuid(secret):
        raise Refused("a bootstrap secret must be a UUID")
    if vouched:
        await asyncio.to_thread(_use_up, file)
        _log.warning("a management token is being made from %s", file)
    elif any(each.spec == _SPEC for each in state.tokens):
        raise Refused(f"{_DONE}; `roost acl token create --type management` makes more tokens")
    return await issue(request, _SPEC, secret or str(uuid.uuid4()))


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
