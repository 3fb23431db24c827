"""Asks the server for what templates read, on its public routes.

A question names its allocation, and the server then answers with that job's rights alone.
"""

import json
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from roost.formats.templates import Query
from roost.node.link.contact import BLOCK_S, Contact, Reply
from roost.node.link.trouble import Trouble


class ServerAway(Exception):
    pass


@dataclass(frozen=True)
class Answer:
    index: int = field(compare=False)
    data: Any = None  # None if there is no such thing.
    forbidden: bool = False


class ServerSource:
    def __init__(self, contact: Contact) -> None:
        self.contact = contact

    async def ask(
        self, query: Query, namespace: str, allocation_id: str, task: str, index: int
    ) -> Answer:
        """With an index, waits a while for an answer that is newer."""
        parameters = {"namespace": namespace}
        path = f"/v1/{query.kind}"
        if query.kind == "vars":
            parameters["prefix"] = query.name
        elif query.name:
            path += f"/{quote(query.name)}"
        if index:
            parameters |= {"index": str(index), "wait": f"{BLOCK_S}s"}
        headers = {"X-Roost-Allocation": allocation_id, "X-Roost-Task": quote(task, safe="")}
        try:
            return _answer(await self.contact.read(path, parameters, headers))
        except (Trouble, ValueError):
            raise ServerAway("it cannot be reached") from None


def _answer(reply: Reply) -> Answer:
    if reply.status == HTTPStatus.FORBIDDEN:
        return Answer(0, forbidden=True)
    # A proxy whose server is away may say 404 too, but gives no index.
    if reply.news_index is None or reply.status not in (HTTPStatus.OK, HTTPStatus.NOT_FOUND):
        raise ServerAway(f"it answered HTTP {reply.status}")
    data = json.loads(reply.body) if reply.status == HTTPStatus.OK else None
    return Answer(int(reply.news_index), data)
