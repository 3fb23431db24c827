"""Opens a socket for each of the server's calls, and carries the answers until it hangs up."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial

import aiohttp
import msgspec

from roost.host.lifetime import run_until
from roost.model import messages
from roost.model.messages import Answer
from roost.node.link.contact import Contact, Socket
from roost.node.link.trouble import Trouble

log = logging.getLogger(__name__)


class Calls:
    """The calls that are being answered."""

    def __init__(self, contact: Contact) -> None:
        self._contact = contact
        self._tasks: set[asyncio.Task[None]] = set()

    def answer(self, call_id: str, answers: AsyncIterator[Answer]) -> None:
        self.serve(call_id, partial(tell, answers))

    def serve(self, call_id: str, talk: Callable[[Socket], Awaitable[None]]) -> None:
        task = asyncio.create_task(self._serve(call_id, talk))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, call_id: str, talk: Callable[[Socket], Awaitable[None]]) -> None:
        try:
            socket = await self._contact.dial(messages.CALL_PATH.format(call_id=call_id))
        except Trouble as trouble:
            log.warning("cannot answer a question of the server's: %s", trouble)
            return
        async with socket:
            with suppress(ConnectionError, aiohttp.ClientError):
                await talk(socket)


async def tell(answers: AsyncIterator[Answer], socket: Socket) -> None:
    """Returns when all are sent, or the server hangs up."""
    await run_until(_send_all(socket, answers), socket.receive())


async def _send_all(socket: Socket, answers: AsyncIterator[Answer]) -> None:
    async for answer in answers:
        await socket.send_bytes(msgspec.msgpack.encode(answer))
