"""A node's agent: it joins the link to the supervisor, and answers the server's calls."""

import asyncio
import dataclasses
import logging
import os
from collections.abc import Callable
from contextlib import aclosing, nullcontext
from functools import partial

from msgspec.structs import replace

from roost.host.child_environment import python_environment
from roost.host.data_folder import locked_data_folder, unusable_folder
from roost.host.errors import StartupError
from roost.host.lifetime import run_until
from roost.model.messages import Assignments, Call, ReceiveVolume, Unpack
from roost.model.node import Fingerprint
from roost.node.config import NodeConfig
from roost.node.fingerprint import Facts, at_address
from roost.node.link.calls import CallHandler, Calls
from roost.node.link.connection import ServerConnection
from roost.node.link.contact import Contact
from roost.node.link.joining import Joiner
from roost.node.link.membership import read_membership, write_membership
from roost.node.link.servers import KnownServers
from roost.node.network.consul_names import ConsulNames
from roost.node.store.database import Store, opened_store
from roost.node.store.meta import Meta
from roost.node.store.origin import Origin
from roost.node.store.reserve import adjust_reserve
from roost.node.supervisor import Supervisor
from roost.node.tasks.environment import inherited_by_tasks
from roost.node.tasks.folders import AllocationFolders
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.keeper_client import KeeperError, starting_keeper
from roost.node.tasks.launch import Launcher
from roost.node.templates.source import ServerSource
from roost.node.volumes.adopted_paths import adopted_paths
from roost.node.volumes.folders import VolumeFolders
from roost.protocol.node_session import Holdings, NodeSession

log = logging.getLogger(__name__)


async def run_node(
    config: NodeConfig, stop: asyncio.Event, ready: Callable[[], None] = lambda: None
) -> None:
    """Runs a node until `stop` is set, and calls `ready` when a server first welcomes it.

    One that has joined before is also ready once it has found no server, since its tasks need none.
    Tasks run on afterwards, unless `config.stop_tasks_on_exit`. Raises StartupError.
    """
    servers = KnownServers(config.server)
    adjust_reserve(config.data_dir)
    with locked_data_folder(config.data_dir), opened_store(config.data_dir / "node.db") as store:
        servers.learn(store.servers)
        keep = partial(write_membership, config.data_dir)
        contact = Contact(servers, config.token, store.write_servers, keep)
        async with aclosing(contact):
            data_dir = config.data_dir.resolve()
            origin, keeper = (
                Origin(data_dir),
                starting_keeper(data_dir / "keeper", python_environment()),
            )
            # The keeper of a copied folder would take the original's tasks for its own.
            async with nullcontext() if origin.has_moved else keeper:
                agent = Agent(config, store, origin, contact, ready)
            await agent.run(stop)


class Agent:
    def __init__(
        self,
        config: NodeConfig,
        store: Store,
        origin: Origin,
        contact: Contact,
        ready: Callable[[], None],
    ) -> None:
        self._config, self._contact = config, contact
        self._ready: Callable[[], None] | None = ready
        self._was_welcomed = False
        data_dir = config.data_dir.resolve()
        try:
            folders = AllocationFolders(data_dir)
        except OSError as error:
            raise unusable_folder(data_dir, error) from None
        allowances = replace(config.allowances, adopted=adopted_paths(data_dir, store.allocations))
        config = dataclasses.replace(config, allowances=allowances)
        images = ImageHolds(config)
        self._facts = Facts(config, store.node_id, images)
        meta = Meta(config.meta, store)
        node = replace(self._facts.measured, meta=meta.current.effective)
        # Tasks that come back before any server does still need an address.
        node = at_address(node, node.address or store.address)
        contact.adopt(read_membership(data_dir), config.ca_file)
        joiner = Joiner(config.join, config, store.node_id, contact) if config.join else None
        self._volumes = VolumeFolders(data_dir)
        session = NodeSession(store.stamp, holdings=self._holdings)
        self._link = ServerConnection(contact, session, self, joiner, origin)
        inherited = inherited_by_tasks(config, os.environ)
        launcher = Launcher(self._facts.drivers, folders, inherited)
        source = ServerSource(contact)
        self._supervisor = Supervisor(
            store, launcher, images, data_dir, node, self._link.report, source
        )
        self._refreshed()
        self._filling: set[str] = set()
        self._call_handler = CallHandler(
            self._supervisor, folders, meta, data_dir, node.capacity.cpu_mhz, self._is_filling
        )
        self._told: Fingerprint | None = None
        self._calls = Calls(contact)
        self._names = ConsulNames(config, contact, self._supervisor.runner.allocations)

    async def run(self, stop: asyncio.Event) -> None:
        try:
            if not await self._link.rule_out_cloning(stop):
                return
            await self._supervisor.connect()
            await run_until(
                self._stopped(stop),
                self._keep_linked(),
                self._names.keep_up(),
                self._facts.keep_current(self._supervisor.runner.allocations, self._tell_facts),
                self._supervisor.disk.keep_room(self._tell_facts),
                self._supervisor.plane.watch(self._tell_facts),
                self._facts.follow_firewall(self._tell_facts),
                *self._supervisor.chores(),
            )
        except KeeperError as error:
            raise StartupError(str(error)) from None
        finally:
            await self._calls.close()
            await self._supervisor.close()

    async def _stopped(self, stop: asyncio.Event) -> None:
        await stop.wait()
        if self._config.stop_tasks_on_exit:
            await self._supervisor.suspend()

    async def _keep_linked(self) -> None:
        await self._supervisor.disk.survey()
        await self._link.keep_up(alone=self._become_ready)

    def _refreshed(self) -> Fingerprint:
        supervisor = self._supervisor
        supervisor.node = self._facts.applied_to(supervisor.node, supervisor.disk.facts)
        plane = supervisor.plane
        return replace(
            supervisor.node,
            port_conflicts=plane.port_conflicts,
            network_fault=plane.fault,
            unreached_peers=plane.unreached_peers,
        )

    def _tell_facts(self) -> None:
        if (node := self._refreshed()) != self._told:
            self._told = node
            self._link.describe(node)

    def _holdings(self) -> Holdings:
        return Holdings(self._supervisor.runner.sticky_disks, self._volumes.recall())

    def fingerprint(self, local_address: str) -> Fingerprint:
        if not self._config.advertise:
            self._supervisor.node = at_address(self._supervisor.node, local_address)
        self._told = self._refreshed()
        return self._told

    def welcomed(self) -> None:
        node, pool = self._supervisor.node, self._link.node_pool
        if pool not in ("", node.node_pool):
            self._supervisor.node = replace(node, node_pool=pool)
            if self._config.node_pool not in ("default", pool):
                log.warning(
                    "--node-pool is ignored: the node is in %r until `roost node pool move`", pool
                )
        if not self._was_welcomed:
            self._was_welcomed = True
            node, server = self._supervisor.node, self._contact.servers.first
            log.info("node %s (%s) has joined %s", node.name, node.id[:8], server)
        self._become_ready()

    def _become_ready(self) -> None:
        if self._ready:
            ready, self._ready = self._ready, None
            ready()

    def _is_filling(self, volume_id: str) -> bool:
        return volume_id in self._filling

    def assigned(self, message: Assignments) -> None:
        if message.data:
            filling = {v.id for v in message.data.volumes if v.is_filling}
            for id in self._filling - filling:
                self._calls.stop_writing(id)
            self._filling = filling
        try:
            if message.data:
                self._volumes.remember(message.data)
        except OSError as error:
            log.warning("cannot keep a copy of the records of this node's volumes: %s", error)
        self._supervisor.assign(message)
        if any(group.has_namespace for job in message.jobs.values() for group in job.groups):
            self._names.wake()  # It looks at every allocation.

    def ping_interval_ns(self) -> int | None:
        return self._supervisor.runner.ping_interval_ns

    def heard(self, asked_ns: int) -> None:
        self._supervisor.heard(asked_ns)

    def called(self, call: Call) -> None:
        question = call.question
        writes = question.id if isinstance(question, ReceiveVolume | Unpack) else ""
        self._calls.serve(call.id, partial(self._call_handler.serve, question), writes)
