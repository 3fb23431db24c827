"""Serves src/roost/ui. The files hold no secret, so anyone may have them."""

import base64
import hashlib
import re
from functools import cache
from pathlib import Path

from aiohttp import hdrs, web

import roost
from roost.api.access.needs import ANYONE, needs

_FOLDER = Path(roost.__file__).with_name("ui")
_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
_PAGE = "index.html"


def add_files(app: web.Application) -> None:
    for path in ("/", "/ui"):
        app.router.add_get(path, _redirect)
    app.router.add_get("/ui/static/{name:.+}", _serve)
    app.router.add_get("/ui/{page:.*}", _serve)  # The script draws whichever page it is.


@needs(ANYONE)
async def _redirect(request: web.Request) -> web.Response:
    raise web.HTTPFound("/ui/")


@needs(ANYONE)
async def _serve(request: web.Request) -> web.Response:
    name = request.match_info.get("name", _PAGE)
    if (body := _files().get(name)) is None:
        raise web.HTTPNotFound
    tag = f'"{_digest(body)}"'
    headers = {
        hdrs.ETAG: tag,
        hdrs.CACHE_CONTROL: "no-cache",  # So that an upgrade shows at once.
        "Content-Security-Policy": _policy(),
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }
    if request.headers.get(hdrs.IF_NONE_MATCH) == tag:
        return web.Response(status=304, headers=headers)
    kind = _TYPES[Path(name).suffix]
    return web.Response(body=body, headers=headers, content_type=kind, charset="utf-8")


@cache
def _files() -> dict[str, bytes]:
    paths = (each for each in _FOLDER.rglob("*") if each.suffix in _TYPES)
    return {each.relative_to(_FOLDER).as_posix(): each.read_bytes() for each in paths}


@cache
def _policy() -> str:
    """The page may load from this server alone, and run no inline script but its import map."""
    (import_map,) = re.findall(rb'<script type="importmap">(.*?)</script>', _files()[_PAGE], re.S)
    return (
        f"default-src 'self'; script-src 'self' 'sha256-{_digest(import_map)}'; "
        "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )


def _digest(data: bytes) -> str:
    return base64.b64encode(hashlib.sha256(data).digest()).decode()
