"""Reading a request. Whatever is malformed is refused by name."""

import asyncio
from collections.abc import AsyncIterator
from functools import cache
from typing import TypeVar
from urllib.parse import unquote

import msgspec
from aiohttp import web

from roost.model.commands import NotFound, Refused
from roost.model.problem import quoted
from roost.model.registration import job_key
from roost.model.text import is_unicode
from roost.state.table import Row, Table

STALL_S = 60  # A transfer that makes no progress for this long is cut off.
MAX_BODY_BYTES = 16 * 2**20
MAX_META_BYTES = 16 * 2**10
MAX_DESCRIPTION_LENGTH = 256
JOB_PATH = "/v1/job/{job:.+}"

_TRUE, _FALSE = ("1", "t", "true"), ("0", "f", "false", "")


class Forbidden(Refused):
    """The token is right, but it, or the job that it is used for, may not do this."""


def _wire_name(field: str) -> str:
    return "".join(w.upper() if w in ("id", "hcl") else w.capitalize() for w in field.split("_"))


class Body(msgspec.Struct, rename=_wire_name):
    """A request's JSON. As in Nomad, keys match in any case, and null is the same as nothing."""


BodyT = TypeVar("BodyT", bound=Body)


def check_url(request: web.Request) -> None:
    """Names come in the path and the query, and no handler has to doubt that they are text."""
    if not is_unicode(unquote(request.raw_path, errors="surrogateescape")):
        raise Refused(f"the URL {quoted(request.raw_path)} is not UTF-8 text")


async def read_bytes(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.RequestPayloadError:
        raise Refused("the request's body is cut short or wrongly encoded") from None


async def read_body(request: web.Request, kind: type[BodyT], optional: bool = False) -> BodyT:
    data = await read_bytes(request)
    try:
        document = msgspec.json.decode(data) if data or not optional else {}
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Refused(f"the request's body is not JSON: {error}") from None
    except RecursionError:
        raise Refused("the request's body is over the limit on nesting") from None
    if not isinstance(document, dict):
        raise Refused("the request's body must be a JSON object")
    names = _names(kind)
    known = {names.get(k.lower(), k): value for k, value in document.items() if value is not None}
    try:
        return msgspec.convert(known, kind)
    except msgspec.ValidationError as error:
        raise Refused(f"the request's body is wrong: {error}") from None


@cache
def _names(kind: type[Body]) -> dict[str, str]:
    return {name.lower(): name for name in kind.__struct_encode_fields__}


def check_meta(meta: dict[str, str]) -> None:
    if len(msgspec.json.encode(meta)) > MAX_META_BYTES:
        raise Refused(f"Meta is over the limit of {MAX_META_BYTES:,} bytes")


def check_description(text: str) -> None:
    if len(text) > MAX_DESCRIPTION_LENGTH:
        raise Refused(f"Description is over the limit of {MAX_DESCRIPTION_LENGTH} characters")


def flag(request: web.Request, name: str, default: bool = False) -> bool:
    text = request.query.get(name)
    if text is None:
        return default
    if text.lower() not in (*_TRUE, *_FALSE):
        raise Refused(f"the parameter {name} is {quoted(text)}; it must be true or false")
    return text.lower() in _TRUE


def number(request: web.Request, name: str) -> int | None:
    text = request.query.get(name)
    if not text:
        return None
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) < 2**63):
        raise Refused(f"the parameter {name} is {quoted(text)}; it must be a whole number")
    return int(text)


def namespace(request: web.Request, otherwise: str = "") -> str:
    name = request.query.get("namespace") or otherwise or "default"
    if "/" in name:  # It would run into the id that follows it in a key.
        raise Refused(f"the namespace {quoted(name)} cannot hold a slash")
    return name


def job_of(request: web.Request) -> str:
    """The key of the job in the request's path."""
    return job_key(namespace(request), request.match_info["job"])


def name_of(request: web.Request, noun: str, in_body: str, part: str = "id") -> str:
    """The name in the path or in the body. Where both give one, they must agree."""
    name = request.match_info.get(part, in_body)
    if in_body not in ("", name):
        raise Refused(f"the path names the {noun} {quoted(name)}, the body {quoted(in_body)}")
    return name


def row_of(request: web.Request, table: Table[Row], noun: str) -> Row:
    """The row whose id is in the request's path."""
    row = table.get(request.match_info["id"])
    if row is None:
        raise NotFound(f"{noun} {quoted(request.match_info['id'])} not found")
    return row


def no_such_job(request: web.Request) -> NotFound:
    """Nomad's clients look for its first three words."""
    return NotFound(f"job not found: {quoted(request.match_info['job'])}")


async def streamed_body(request: web.Request, noun: str) -> AsyncIterator[bytes]:
    try:
        while not request.content.at_eof():
            async with asyncio.timeout(STALL_S):
                chunk = await request.content.readany()
            if chunk:
                yield chunk
    except web.RequestPayloadError:
        raise Refused(f"the {noun} is cut off, or wrongly encoded") from None
    except TimeoutError:
        raise Refused(f"no more of the {noun} came for {STALL_S} s") from None
