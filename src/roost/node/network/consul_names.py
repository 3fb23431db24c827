"""Keeps a copy of the service catalogue in a file, from which resolvers answer Consul's names.

The server is asked only while someone may want them: an allocation with a network namespace, or
the machine itself. The machine has a resolver of its own, whose life is not tied to any network's.
"""

import asyncio
import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import quote

import msgspec

from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.node.config import NodeConfig
from roost.node.link.contact import BLOCK_S, Contact
from roost.node.link.errors import LinkError
from roost.node.network.resolver_client import Listener, ResolverClient, ResolverError
from roost.resolver import wire
from roost.runner.records import AllocationRecord

log = logging.getLogger(__name__)

T = TypeVar("T")

_RECHECK_S = _RETRY_S = 1
_LEAST_REST_S, _REST_FACTOR = 0.2, 4


class _Named(msgspec.Struct, rename="pascal"):
    service_name: str


class _Listing(msgspec.Struct, rename="pascal"):
    namespace: str
    services: list[_Named]


class _Entry(msgspec.Struct, rename="pascal"):
    address: str
    port: int
    datacenter: str
    healthy: bool
    tags: list[str] | None = None


class ConsulNames:
    def __init__(
        self, config: NodeConfig, contact: Contact, allocations: Mapping[str, AllocationRecord]
    ) -> None:
        """`allocations` is read afresh after each `wake`."""
        self._config, self._allocations = config, allocations
        self._contact = contact
        self._path = config.data_dir / wire.CATALOGUE_NAME
        self._written = wire.read_catalogue(self._path)
        self._services = self._written.services
        self._woken = asyncio.Event()
        self._warning = ""

    def wake(self) -> None:
        self._woken.set()

    async def keep_up(self) -> None:
        """Raises StartupError if the machine's address cannot be listened on."""
        resolver = ResolverClient(self._config.data_dir / "dns")
        try:
            await self._serve_machine(resolver)
            while True:
                while not self._askers():
                    self._services = None
                    await self._publish()
                    await self._woken.wait()
                    await self._until_asked()
                await run_until(self._watch(), self._publish_while_asked())
        finally:
            await (resolver.dismiss() if self._config.stop_tasks_on_exit else resolver.close())

    async def _serve_machine(self, resolver: ResolverClient) -> None:
        try:
            if not self._config.dns:
                await resolver.dismiss()
                return
            host, port = self._config.dns
            listeners = {wire.MACHINE: Listener("", (), host=host, port=port)}
            if failure := (await resolver.update({}, listeners)).get(wire.MACHINE):
                raise StartupError(f"--dns {host}:{port}: {failure}")
        except ResolverError as error:
            raise StartupError(str(error)) from None

    def _askers(self) -> dict[str, str]:
        askers = {
            id: each.job.namespace
            for id, each in self._allocations.items()
            if each.group.has_namespace and not each.has_ended
        }
        return askers | ({wire.MACHINE: "default"} if self._config.dns else {})

    async def _until_asked(self) -> None:
        """The runner may take a moment over an assignment."""
        self._woken.clear()
        if not self._askers():
            await self._pause()

    async def _pause(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_RECHECK_S):
                await self._woken.wait()

    async def _publish_while_asked(self) -> None:
        while self._askers():
            self._woken.clear()
            await self._publish()
            await self._pause()

    async def _publish(self) -> None:
        if (catalogue := wire.Catalogue(self._askers(), self._services)) != self._written:
            try:
                await asyncio.to_thread(wire.write_catalogue, self._path, catalogue)
                self._written = catalogue
            except OSError as error:
                self._warn_once(f"cannot write {self._path}: {error.strerror}")

    async def _watch(self) -> None:
        index = "0"
        while True:
            try:
                index = await self._refresh(index)
            except (LinkError, msgspec.DecodeError):
                self._warn_once("cannot read the service catalogue from the server")
                index = "0"
                await asyncio.sleep(_RETRY_S)

    async def _refresh(self, known_index: str) -> str:
        query = {"namespace": "*", "index": known_index, "wait": f"{BLOCK_S}s"}
        listings, index = await self._get("/v1/services", query, list[_Listing])
        started = time.monotonic()
        if index != known_index:
            self._services = {each.namespace: await self._read(each) for each in listings}
            self._warning = ""
            self.wake()
        # The larger the catalogue, or the busier the server, the less often it is read.
        await asyncio.sleep(max(_LEAST_REST_S, _REST_FACTOR * (time.monotonic() - started)))
        return index

    async def _read(self, listing: _Listing) -> wire.Instances:
        found: dict[str, list[wire.Instance]] = {}
        for name in (each.service_name for each in listing.services):
            path, query = f"/v1/service/{quote(name, '')}", {"namespace": listing.namespace}
            entries, _ = await self._get(path, query, list[_Entry])
            found.setdefault(name.lower(), []).extend(_instance(e) for e in entries if e.healthy)
        return found

    async def _get(self, path: str, query: dict[str, str], shape: type[T]) -> tuple[T, str]:
        reply = await self._contact.read(path, query)
        if reply.status != HTTPStatus.OK or reply.news_index is None:
            raise LinkError(f"the server answered HTTP {reply.status}")
        return msgspec.json.decode(reply.body, type=shape), reply.news_index

    def _warn_once(self, warning: str) -> None:
        if warning != self._warning:
            self._warning = warning
            log.warning("%s (names under consul keep their last answers)", warning)


def _instance(entry: _Entry) -> wire.Instance:
    tags = [tag.lower() for tag in entry.tags or ()]
    return wire.Instance(entry.address, entry.port, entry.datacenter.lower(), tags)
