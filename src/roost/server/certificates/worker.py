"""Carries out, on the leader, the orders that the core has begun. A new leader repeats them."""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from roost.model.commands import Refused
from roost.model.record import HOUR
from roost.model.routing.records import OWN_AUTHORITY, Host, Keys, NoteOrder, Routing
from roost.server.chores import Chores, run_chores
from roost.server.keyring import Keyring
from roost.server.loop import Server

if TYPE_CHECKING:
    from roost.server.x509 import Identity

_AT_ONCE = 4
_OWN_LIFE = timedelta(days=90)


class CertificateWorker:
    def __init__(self, server: Server, keyring: Keyring) -> None:
        self._server, self._keyring = server, keyring

    async def run(self) -> None:
        await run_chores(self._server, ("hosts",), self._wanted)

    def _wanted(self) -> Chores:
        state = self._server.state
        due = sorted((each for each in state.hosts if each.order), key=attrgetter("order", "name"))
        if (routing := state.routing) is None:
            return {}
        return {(e.name, e.order): partial(self._order, routing, e) for e in due[:_AT_ONCE]}

    async def _order(self, routing: Routing, host: Host) -> None:
        from roost.server.certificates.keys import sealed

        state, issuer = self._server.state, routing.issuer_for(host.name)
        keys = msgspec.json.decode(self._keyring.unseal(state.cluster, routing), type=Keys)
        outcome = Future["Identity | NoteOrder"]()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            try:
                outcome.set_result(_obtain(routing, keys, host))
            except Exception as error:  # Unreported, it would be ordered again every second.
                outcome.set_result(NoteOrder(host.name, host.order, error=ascii(error)[:500]))

        threading.Thread(target=work, daemon=True).start()  # A slow issuer delays no shutdown.
        report = await asyncio.wrap_future(outcome)
        if not isinstance(report, NoteOrder):
            key = self._server.state.cluster.keyring[-1]
            report = NoteOrder(host.name, host.order, sealed(self._keyring, key, report, issuer))
        with suppress(Refused):
            await self._server.execute(report)


def _obtain(routing: Routing, keys: Keys, host: Host) -> "Identity | NoteOrder":
    from roost.server import x509

    if routing.issuer_for(host.name) == OWN_AUTHORITY:
        chain = x509.read_certificates(routing.authority.encode())
        authority = x509.read_identity(chain, keys.authority.encode())
        return x509.issue(authority, [host.name], datetime.now(UTC), _OWN_LIFE)

    from roost.server.certificates.acme_order import OrderFailed, order

    try:
        return order(routing.spec, keys.account, host.name)
    except OrderFailed as failure:
        not_before_ns = time.time_ns() + 3 * HOUR if failure.is_limited else 0
        return NoteOrder(host.name, host.order, error=str(failure), not_before_ns=not_before_ns)
