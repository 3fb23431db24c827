"""Asks the server for what templates read, on its public routes.

A question names its allocation, and the server then answers with that job's rights alone.
"""

from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from roost.formats.templates import Query

_BLOCK_S, _PATIENCE_S = 60, 15


class ServerAway(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    index: int = field(compare=False)
    data: Any = None  # None if there is no such thing.
    forbidden: bool = False


class ServerSource:
    def __init__(self, server: str, token: str) -> None:
        self._server = server if "://" in server else f"http://{server}"
        self._token = token
        self._http: aiohttp.ClientSession | None = None

    async def ask(self, query: Query, namespace: str, allocation_id: str, index: int) -> Answer:
        """With an index, waits a while for an answer that is newer."""
        parameters = {"namespace": namespace}
        path = f"/v1/{query.kind}"
        if query.kind == "vars":
            parameters["prefix"] = query.name
        elif query.name:
            path += f"/{quote(query.name)}"
        if index:
            parameters |= {"index": str(index), "wait": f"{_BLOCK_S}s"}
        url = URL(self._server).with_path(path, encoded=True).with_query(parameters)
        headers = {"X-Nomad-Token": self._token, "X-Roost-Allocation": allocation_id}
        try:
            async with self._session().get(url, headers=headers, allow_redirects=False) as reply:
                return await _read(reply)
        except (aiohttp.ClientError, OSError, ValueError):
            raise ServerAway("it cannot be reached") from None

    async def close(self) -> None:
        if self._http:
            await self._http.close()

    def _session(self) -> aiohttp.ClientSession:
        self._http = self._http or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(total=_BLOCK_S + _PATIENCE_S, sock_connect=5),
        )
        return self._http


async def _read(reply: aiohttp.ClientResponse) -> Answer:
    if reply.status == HTTPStatus.FORBIDDEN:
        return Answer(0, forbidden=True)
    # A proxy whose server is away may say 404 too, but gives no index.
    index = reply.headers.get("X-Nomad-Index")
    if index is None or reply.status not in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
        raise ServerAway(f"it answered HTTP {reply.status}")
    return Answer(int(index), await reply.json() if reply.status == HTTPStatus.OK else None)
