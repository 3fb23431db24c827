"""A node's WebSocket to one of its servers, kept up for as long as the node lives.

Losing the server stops nothing. Each new kind of trouble is logged once, and the node dials again:
quickly at first, since a server restarts in well under a second.
"""

import asyncio
import random

from roost.host.errors import StartupError
from roost.model.node import Fingerprint
from roost.node.contact import Contact, Socket
from roost.node.conversation import Conversation, LinkOwner
from roost.node.joining import Joiner
from roost.node.race import NoAnswer
from roost.node.trouble import Misconfigured, Trouble, TurnedAway
from roost.protocol.node_session import NodeSession
from roost.runner.node import Actions

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.05, 2.0


class Link:
    def __init__(
        self, contact: Contact, session: NodeSession, owner: LinkOwner, joiner: Joiner | None = None
    ) -> None:
        self._contact, self._session, self._owner = contact, session, owner
        self._joiner, self._must_join = joiner, not contact.has_credential
        self._conversation: Conversation | None = None
        self._retry_s = _FIRST_RETRY_S
        self._has_joined = session.stamp is not None

    def report(self, actions: Actions) -> None:
        if actions.reports or actions.volumes or actions.applied:
            self._session.report(actions.reports, actions.volumes, actions.applied)
            if self._conversation:
                self._conversation.wake()

    def describe(self, fingerprint: Fingerprint) -> None:
        self._session.describe(fingerprint)
        if self._conversation:
            self._conversation.wake()

    async def keep_up(self) -> None:
        """Raises StartupError if no server fits the token and trust of a node that never joined."""
        while True:
            if await self._is_admitted():
                try:
                    await self._converse(*await self._contact.find())
                except NoAnswer as failure:
                    self._found_none(failure)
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
        troubles = list(failure.troubles.values())
        misfits = [each for each in troubles if isinstance(each, Misconfigured)]
        if misfits and self._joiner and not self._must_join:
            self._must_join = True  # The credential has failed, and the token may replace it.
        elif misfits == troubles and not self._has_joined:
            raise StartupError(str(misfits[0]))
        for each in troubles:
            self._contact.complain(str(each))

    async def _converse(self, server: str, socket: Socket) -> None:
        contact = self._contact
        self._conversation = Conversation(server, socket, contact, self._session, self._owner)
        try:
            async with socket:
                await self._conversation.greet()
                with contact.linked_to(server):
                    self._has_joined, self._retry_s = True, _FIRST_RETRY_S
                    self._must_join = not contact.has_credential
                    self._owner.welcomed()
                    await self._conversation.carry_on()
        except Trouble as trouble:
            contact.blame(server, trouble)
            if isinstance(trouble, TurnedAway) and len(contact.servers) == 1:
                self._retry_s = _SLOWEST_RETRY_S
