"""The agent's handle on the data plane: the kernel, on a thread of its own, and the resolver.

While nothing is wanted and nothing of this node's is in the kernel, it touches neither, and does
not even import the netlink library.
"""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from roost.model.job.network import Dns
from roost.model.network import DEFAULT_CLUSTER_RANGE, INGRESS, address_text
from roost.model.overlay import Overlay
from roost.model.ports import HostPort
from roost.node.network import dns_port, sockets
from roost.node.network.directory import Directory, ZoneBuilder
from roost.node.network.names import Names
from roost.node.network.netns import NamespaceFolders
from roost.node.network.plan import members_in_reach, needed_networks
from roost.node.network.resolver_client import (
    Listener,
    ResolverClient,
    ResolverError,
    Zones,
    resolv_conf,
)
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.sandbox import Sandbox
from roost.runner.events import StartRun, Survey, Surveyed, Wire, Wired

if TYPE_CHECKING:
    from roost.node.network.kernel import Kernel

log = logging.getLogger(__name__)

TIDY_INTERVAL_S = 5
_HANDSHAKE_TICK_S = 0.25
_LOOKS_PER_TIDY = 5  # At what the machine listens on.

T = TypeVar("T")


class DataPlane:
    def __init__(self, node_id: str, data_dir: Path) -> None:
        self.folders = NamespaceFolders(data_dir)
        self._names = Names(node_id)
        self._resolver = ResolverClient(data_dir / "resolver")
        self._thread = ThreadPoolExecutor(1, "netlink")
        self._kernel: Kernel | None = None
        self._last: tuple[Wire, str] | None = None
        self._told: tuple[Zones, dict[str, Listener]] | None = None
        self._in_use, self._changed = asyncio.Event(), asyncio.Event()
        self._awaits_handshakes = asyncio.Event()
        if self._names.present() or self.folders.listed():
            self._in_use.set()

    @property
    def port_conflicts(self) -> tuple[HostPort, ...]:
        """The published ports that are left to the machine's own programs."""
        return self._kernel.port_conflicts if self._kernel else ()

    @property
    def fault(self) -> str:
        return self._kernel.fault if self._kernel else ""

    @property
    def unreached_peers(self) -> tuple[str, ...]:
        return self._kernel.wireguard.unreached if self._kernel else ()

    async def apply(self, wire: Wire, host: str) -> Wired:
        self._last = (wire, host)
        if needed_networks(wire):
            self._in_use.set()
        if not self._in_use.is_set():
            return Wired()
        answer = await self._on_thread(lambda: self._loaded_kernel().apply(wire, host))
        faults = await self._tell_resolver(wire, host)
        return replace(answer, faults=answer.faults | faults)

    async def survey(self, survey: Survey) -> Surveyed:
        return await self._on_thread(lambda: self._survey(survey))

    def sandbox(self, start: StartRun, scope: Scope) -> Sandbox:
        """Writes the files that it names. Raises OSError."""
        id, networks = start.assignment.id, start.job.groups[0].networks
        given = next((scope.fill_known(each.hostname) for each in networks if each.hostname), "")
        hostname, address = "-".join(given.split()) or id[:8], address_text(start.address)
        dns = next((each.dns for each in networks if each.dns), Dns())
        folder = self.folders.of(id)
        sandbox = Sandbox(
            self.folders.namespace(id), folder / "resolv.conf", folder / "hosts", hostname, address
        )
        hosts = f"127.0.0.1 localhost\n::1 localhost\n{address} {hostname}\n"
        _write(sandbox.resolv_conf, resolv_conf(dns.searches, dns.options))
        _write(sandbox.hosts, hosts)
        return sandbox

    async def watch(self, changed: Callable[[], None]) -> None:
        """Calls back whenever `port_conflicts`, `fault` or `unreached_peers` has changed.

        That comes before `apply` returns, so the server hears of it before it gets a confirmation.
        """
        while await self._changed.wait():
            self._changed.clear()
            changed()

    async def keep_tidy(self) -> None:
        for look in cycle(range(1, _LOOKS_PER_TIDY + 1)):
            await self._in_use.wait()
            await asyncio.sleep(TIDY_INTERVAL_S / _LOOKS_PER_TIDY)
            try:
                if look == _LOOKS_PER_TIDY:
                    await self._tidy()
                elif self._kernel:
                    await self._on_thread(self._kernel.follow_host_ports)
            except Exception:  # The agent must live on, for its tasks' sake.
                log.exception("cannot tidy the node's network")

    async def follow_handshakes(self) -> None:
        while await self._awaits_handshakes.wait():
            self._awaits_handshakes.clear()
            await asyncio.sleep(_HANDSHAKE_TICK_S)
            try:
                await self._on_thread(self._loaded_kernel().follow_handshakes)
            except Exception:  # As above.
                log.exception("cannot follow WireGuard's handshakes")

    async def clear(self) -> None:
        """Takes everything out of the kernel. Call it only when no task runs."""
        if self._in_use.is_set():
            self._last = None
            await self._resolver.dismiss()
            try:
                await self._on_thread(lambda: self._loaded_kernel().remove_all())
            except OSError as error:
                log.warning("cannot remove the node's network: %s", error)

    async def close(self) -> None:
        await self._resolver.close()
        if self._kernel:
            await self._on_thread(self._kernel.close)
        self._thread.shutdown()

    async def _tidy(self) -> None:
        if last := self._last:
            await self._on_thread(lambda: self._loaded_kernel().tidy(*last))
            is_needed = needed_networks(last[0]) or self._names.present() or self.port_conflicts
            if last is self._last and not is_needed and not self.fault:
                self._in_use.clear()

    async def _on_thread(self, work: Callable[[], T]) -> T:
        before = self._facts
        result = await asyncio.get_running_loop().run_in_executor(self._thread, work)
        if self._facts != before:
            self._changed.set()
        if self._kernel and self._kernel.wireguard.awaits_handshakes:
            self._awaits_handshakes.set()
        return result

    @property
    def _facts(self) -> tuple[object, ...]:
        return self.port_conflicts, self.fault, self.unreached_peers

    def _loaded_kernel(self) -> "Kernel":
        from roost.node.network.kernel import Kernel

        self._kernel = self._kernel or Kernel(self._names, self.folders)
        return self._kernel

    def _survey(self, survey: Survey) -> Surveyed:
        namespace = self.folders.namespace(survey.allocation_id)
        try:
            found = sockets.listening_ports(namespace)
            enough = any if survey.one_will_do else all
            listening = enough(port in found for port in survey.ports)
            busy = not survey.ports and sockets.is_busy(namespace)
        except OSError:  # Waiting is the safe side of either question, and for a stop is bounded.
            listening, busy = False, True
        return Surveyed(survey.allocation_id, survey.number, listening, busy)

    async def _tell_resolver(self, wire: Wire, host: str) -> dict[str, str]:
        """Returns why each allocation that has no DNS has none."""
        listeners, port = {}, await self._on_thread(dns_port.resolver_port)
        view = wire.overlay or Overlay(cluster_range=DEFAULT_CLUSTER_RANGE)
        members = members_in_reach(view, self._names.node_id, host)
        builder = ZoneBuilder(view, Directory(view, members))
        internal = {each.name for each in view.networks if each.internal}
        for each in (each for each in wire.namespaces if self.folders.is_mounted(each.id)):
            networks = [place.network for place in each.attachments if place.network != INGRESS]
            listeners[each.id] = Listener(
                str(self.folders.namespace(each.id)),
                builder.zones_of(each.id, networks),
                each.dns.servers if each.dns else (),
                port=port,
                internal=bool(networks) and internal.issuperset(networks),
            )
        wanted = (builder.zones, listeners)
        if wanted == self._told:
            return {}
        try:
            failures = await self._resolver.update(*wanted)
        except ResolverError as error:
            failures = dict.fromkeys(listeners, str(error))
        self._told = None if failures else wanted
        return {id: f"it has no DNS: {cause}" for id, cause in failures.items()}


def _write(path: Path, text: str) -> None:
    """Another task of the allocation may have it mounted, and be reading it."""
    if not path.exists() or path.read_text() != text:
        path.write_text(text)
        path.chmod(0o644)
