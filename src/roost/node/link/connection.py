"""A node's WebSocket to one of its servers, kept up for as long as the node lives.

Losing the server stops nothing. Each new kind of error is logged once, and the node dials again:
quickly at first, since a server restarts in well under a second.
"""

import asyncio
import logging
import random
import uuid
from collections.abc import Callable

from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.model.node import Fingerprint
from roost.node.link.contact import Contact, Socket
from roost.node.link.conversation import ConnectionOwner, Conversation
from roost.node.link.errors import Cloned, LinkError, Misconfigured, Rejected
from roost.node.link.joining import Joiner
from roost.node.link.servers import NoAnswer
from roost.node.store.origin import Origin
from roost.protocol.node_session import NodeSession
from roost.runner.node import Actions

log = logging.getLogger(__name__)

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.05, 2.0


class ServerConnection:
    def __init__(
        self,
        contact: Contact,
        session: NodeSession,
        owner: ConnectionOwner,
        joiner: Joiner | None = None,
        origin: Origin | None = None,
    ) -> None:
        self._contact, self._session, self._owner = contact, session, owner
        self._joiner, self._must_join = joiner, not contact.has_credential
        self._conversation: Conversation | None = None
        self._retry_s = _FIRST_RETRY_S
        self._has_joined = session.stamp is not None
        self._origin, self._agent_id = origin, str(uuid.uuid4())
        self._was_welcome = False
        self.node_pool = ""
        """As the server last named it."""

    def report(self, actions: Actions) -> None:
        if actions.reports or actions.volumes or actions.applied:
            self._session.report(actions.reports, actions.volumes, actions.applied)
            if self._conversation:
                self._conversation.wake()

    def describe(self, fingerprint: Fingerprint) -> None:
        self._session.describe(self._contact.with_trust(fingerprint))
        if self._conversation:
            self._conversation.wake()

    async def keep_up(self, alone: Callable[[], None] = lambda: None) -> None:
        """Raises StartupError if no server fits the token and trust of a node that never joined.

        One that has joined calls `alone` whenever it is left without a server.
        """
        await self._dial_while(lambda: True, alone)

    async def rule_out_cloning(self, stop: asyncio.Event) -> bool:
        """Whether tasks may start. If the folder has moved, this waits for a server, or `stop`."""
        if self._has_moved:
            log.info("the data folder has moved, so tasks wait until a server accepts this node")
            await run_until(self._dial_while(lambda: self._has_moved), stop.wait())
        return not self._has_moved

    @property
    def _has_moved(self) -> bool:
        return bool(self._origin and self._origin.has_moved)

    async def _dial_while(
        self, is_wanted: Callable[[], bool], alone: Callable[[], None] = lambda: None
    ) -> None:
        while is_wanted():
            if await self._is_admitted():
                try:
                    await self._converse(*await self._contact.find())
                except NoAnswer as failure:
                    self._found_none(failure)
            if self._has_joined:
                alone()
            await asyncio.sleep(self._retry_s * random.uniform(0.5, 1))
            self._retry_s = min(1.5 * self._retry_s, _SLOWEST_RETRY_S)

    async def _is_admitted(self) -> bool:
        """A node that cannot join again may still get in with what it had."""
        if self._joiner and self._must_join:
            try:
                await self._joiner.join(self._session.cluster_id)
            except NoAnswer as failure:
                self._found_none(failure)
                return self._has_joined and self._contact.has_token
            self._joiner = None
        return True

    def _found_none(self, failure: NoAnswer) -> None:
        errors = list(failure.errors.values())
        misfits = [each for each in errors if isinstance(each, Misconfigured)]
        if misfits and self._joiner and not self._must_join:
            self._must_join = True  # The credential has failed, and the token may replace it.
        elif misfits == errors and not self._has_joined:
            raise StartupError(str(misfits[0]))
        for each in errors:
            self._contact.warn_once(str(each))

    async def _converse(self, server: str, socket: Socket) -> None:
        contact = self._contact
        self._conversation = Conversation(server, socket, contact, self._session, self._owner)
        try:
            async with socket:
                welcome = await self._conversation.greet(self._agent_id, self._has_moved)
                self._was_welcome, self.node_pool = True, welcome.node_pool
                if self._origin and self._origin.has_moved:
                    self._origin.settle()
                    self._retry_s = _FIRST_RETRY_S
                    return
                with contact.linked_to(server):
                    self._has_joined, self._retry_s = True, _FIRST_RETRY_S
                    self._must_join = not contact.has_credential
                    self._owner.welcomed()
                    await self._conversation.carry_on()
        except LinkError as error:
            # An agent that was this node first is no copy, and waits for the other to go.
            if isinstance(error, Cloned) and self._origin and not self._was_welcome:
                raise self._origin.mark_as_clone(str(error)) from None
            contact.note_failure(server, error)
            if isinstance(error, Rejected) and len(contact.servers) == 1:
                self._retry_s = _SLOWEST_RETRY_S
