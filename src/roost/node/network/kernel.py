"""Makes the kernel match a Wire. Use it from one thread alone.

What must go goes first, and an address is put on an interface last, behind the rules that guard it.
Deleting a link is slow, so a veth is only taken down, and a network that nothing needs is kept,
until `tidy`. One network's failure fails that network's allocations, and nothing else.
"""

import logging
from collections.abc import Iterable, Mapping
from contextlib import closing
from copy import copy
from functools import cached_property

from roost.host.programs import program
from roost.model.ports import HostPort
from roost.model.problem import quoted
from roost.node.network import dns_port, firewall, flows, passages, rules, ruleset
from roost.node.network.links import Links
from roost.node.network.names import Names
from roost.node.network.netns import NamespaceFolders
from roost.node.network.plan import (
    Interface,
    Plan,
    Segment,
    covers_host,
    mapped_ports,
    needed_networks,
    places,
    plan_for,
    possible_segments,
)
from roost.node.network.ports import conflicts, port_fronts
from roost.node.network.ruleset import Ruleset
from roost.node.network.sockets import HostPorts
from roost.node.network.wireguard.device import WireGuardDevice
from roost.runner.events import Namespace, Wire, Wired

log = logging.getLogger(__name__)

_WIREGUARD = "WireGuard"


class Kernel:
    def __init__(self, names: Names, folders: NamespaceFolders) -> None:
        self._names, self._folders = names, folders
        self.wireguard = WireGuardDevice(names, folders.data_dir)
        self._links: Links | None = None
        self._table: Ruleset | None = None  # As loaded; None if there is none, or it is not known.
        self._has_no_table = False
        self._plan: Plan | None = None  # That of the table.
        self._host_ports = HostPorts()
        self._needed_lately: set[str] = set()
        self._warnings: dict[str, str] = {}
        self._warned_networks: set[str] = set()

    @property
    def port_conflicts(self) -> tuple[HostPort, ...]:
        """May be read from any thread."""
        plan = self._plan
        return plan.conflicts if plan else ()

    @property
    def fault(self) -> str:
        """What it last failed to set up. May be read from any thread."""
        return "; ".join(
            f"cannot set up {what}: {why}" for what, why in list(self._warnings.items())
        )

    def follow_host_ports(self) -> None:
        """Leaves a port to a program that begins to listen, and takes it when that has gone."""
        try:
            if self._plan and self._host_ports.kept(self._plan.ports) != self._plan.conflicts:
                self._load_rules(copy(self._plan), tidy=False)
        except OSError as error:
            self._warn_once("the node's network", cause(error))

    def follow_handshakes(self) -> None:
        try:
            self.wireguard.follow_handshakes()
        except OSError as error:
            self._warn_once(_WIREGUARD, cause(error))

    def apply(self, wire: Wire, host: str) -> Wired:
        return self._apply(wire, host, tidy=False)

    def tidy(self, wire: Wire, host: str) -> None:
        """Deletes what was not needed since the last call, and mends what others have undone."""
        if self._links and not self._links.are_all_present():
            self.close()
        self._apply(wire, host, tidy=True)
        self._needed_lately = needed_networks(wire)

    def remove_all(self) -> list[str]:
        """Says what it removed. Raises OSError."""
        self.close()
        names, ids, present = self._names, self._folders.listed(), sorted(self._names.present())
        # The table goes before the links, since an agent looks for one only where it finds those.
        chains = firewall.base_chains() if program("nft") else []
        closed = passages.close_all(names, chains)
        done = [f"Removed its rules from the chain {each}." for each in closed]
        if any(each["table"] == names.table for each in chains):
            firewall.load(ruleset.removal(names.table))
            done.append(f"Removed the nftables table {names.table}.")
        with closing(Links(names)) as links:
            self.wireguard.remove(links)
            links.delete_all(but=())
        for id in ids:
            self._folders.remove(id)
        self._table = self._plan = None
        done += (f"Removed the interface {name}." for name in present)
        return done + [f"Removed the namespace of the allocation {id[:8]}." for id in ids]

    def close(self) -> None:
        """Whatever comes next reads the kernel anew."""
        if self._links:
            self._links.close()
        self._links = None

    def _apply(self, wire: Wire, host: str, tidy: bool) -> Wired:
        try:
            self._links = links = self._links or Links(self._names)
            self._remove_namespaces(links, wire)
        except OSError as error:
            return self._failed(error, [*(each.id for each in wire.namespaces), *wire.unwanted])
        try:
            plan, failures = self._build_networks(links, wire, host, tidy)
            plan.gate = links.build_gate() if plan.segments else 0
            if not plan.wireguard and (links.has_wireguard or self.wireguard.awaits_handshakes):
                self.wireguard.remove(links)
            self._load_rules(plan, tidy)
            if plan.has_routes:
                links.allow_other_ways_back(plan.segments.values(), again=tidy)
            if tidy:
                shared = (name for s in plan.segments.values() for name in (s.bridge, s.tunnel))
                gate = self._names.gate if plan.gate else ()
                links.delete_all(but={*self._veths(wire), *shared, *gate, self._names.wireguard})
                links.restore_switches()
        except OSError as error:
            return self._failed(error, [each.id for each in wire.namespaces])
        self._warn_once("the node's network", "")
        return self._plug_namespaces(links, wire, plan, failures)

    def _veths(self, wire: Wire) -> set[str]:
        veth = self._names.veth
        return {veth(each.id, at) for each in wire.namespaces for at in range(len(places(each)))}

    def _remove_namespaces(self, links: Links, wire: Wire) -> None:
        links.cut_off(but=self._veths(wire))
        for id in set(self._folders.listed()) - {each.id for each in wire.namespaces}:
            self._folders.remove(id)

    def _build_networks(
        self, links: Links, wire: Wire, host: str, tidy: bool
    ) -> tuple[Plan, dict[str, str]]:
        """Returns what stands, and why each network that is not as it should be is not."""
        needed = needed_networks(wire)
        self._needed_lately |= needed
        segments = {
            network: each
            for network, each in possible_segments(wire.overlay, self._names, host).items()
            if (network in needed and (wire.confirmed or not each.vni))
            or (links.has(each) and (network in self._needed_lately or not tidy))
        }
        plan = plan_for(wire, segments, self._names, host)
        for gone in self._warned_networks - segments.keys():
            self._warn_once(f"the network {quoted(gone)}", "")
        entries = set().union(*plan.entries.values())
        links.remove_entries(but=entries, unless_replaced=True)
        self._build_wireguard(links, plan)
        failures = {}
        for network, segment in segments.items():
            if failure := self._build(links, plan, network, segment):
                failures[network] = failure
            self._warn_once(f"the network {quoted(network)}", failure)
        self._warned_networks = set(failures)
        if failures:
            links.remove_entries(but=entries)
            # One that has tasks keeps its rules, fences above all.
            standing = {
                name: each
                for name, each in segments.items()
                if name not in failures or links.has_tasks(each)
            }
            plan = plan_for(wire, standing, self._names, host)
        return plan, failures

    def _build_wireguard(self, links: Links, plan: Plan) -> None:
        """Its failure is no error of the Wire's, or encryption could not be turned off again."""
        try:
            if plan.wireguard:
                self.wireguard.build(links, plan.wireguard, plan.host)
            self._warn_once(_WIREGUARD, "")
        except OSError as error:
            self._warn_once(_WIREGUARD, cause(error))

    def _build(self, links: Links, plan: Plan, network: str, segment: Segment) -> str:
        if covers_host(segment, plan.host):
            return f"the subnet {segment.subnet} holds this node's own address, {plan.host}"
        try:
            links.build(segment, plan.host, plan.entries[network])
        except OSError as error:
            return cause(error)
        return ""

    @cached_property
    def _finds_sockets(self) -> bool:
        return firewall.knows(rules.LISTENED_TO)

    def _load_rules(self, plan: Plan, tidy: bool) -> None:
        names, is_first = self._names, not self._table
        chains = firewall.base_chains() if tidy or (is_first and plan.segments) else None
        if chains is not None and not any(each["table"] == names.table for each in chains):
            self._table = self._plan = None  # A firewall's reload may flush every table.
            self._has_no_table = True
        plan.conflicts = self._host_ports.kept(plan.ports)
        table = rules.table(plan, names, self._finds_sockets) if plan.segments else None
        if table != self._table or not (table or self._has_no_table):
            self._load_table(table)
            self._table, self._has_no_table = table, table is None
        flows.forget_stale(self._plan, plan)
        self._plan = plan
        if chains is not None:
            try:
                (passages.open_all if table else passages.close_all)(names, chains)
                self._warn_once("a way through the host's firewall", "")
            except OSError as error:
                self._warn_once("a way through the host's firewall", cause(error))

    def _load_table(self, table: Ruleset | None) -> None:
        name = self._names.table
        if table and self._table:
            try:
                return firewall.load(ruleset.change(name, self._table, table))
            except OSError as error:
                log.info("loading the nftables table anew, since a change failed: %s", cause(error))
        return firewall.load(ruleset.replacement(name, table) if table else ruleset.removal(name))

    def _plug_namespaces(
        self, links: Links, wire: Wire, plan: Plan, failures: Mapping[str, str]
    ) -> Wired:
        faults, withheld, has_failed = {}, [], False
        for namespace in wire.namespaces:
            id, path = namespace.id, self._folders.namespace(namespace.id)
            interfaces, is_mounted = plan.interfaces.get(id, ()), self._folders.is_mounted(id)
            stands = is_mounted and interfaces and all(map(links.is_plugged, interfaces))
            if not stands and namespace.attachments and not wire.confirmed:
                withheld.append(id)
            elif not interfaces:
                network = next(each for each, _ in places(namespace) if each not in plan.segments)
                unknown = f"this node has no address of its own for the network {quoted(network)}"
                faults[id] = failures.get(network, unknown)
            elif not stands and (taken := _taken_port(plan, namespace)):
                faults[id] = taken
            elif not stands and _WIREGUARD in self._warnings and _is_encrypted(interfaces):
                faults[id] = f"cannot set up WireGuard: {self._warnings[_WIREGUARD]}"
            else:
                try:
                    self._folders.make(id)
                    if not stands:
                        dns_port.redirect(path)
                    links.plug(path, interfaces, anew=not is_mounted)
                except OSError as error:
                    faults[id], has_failed = cause(error), True
        if has_failed:
            self.close()
        unsound = (why for network, why in failures.items() if network in plan.segments)
        return Wired(faults, tuple(withheld), error=next(unsound, ""))

    def _failed(self, error: OSError, ids: list[str]) -> Wired:
        self.close()
        self._warn_once("the node's network", cause(error))
        return Wired(dict.fromkeys(ids, cause(error)), error=cause(error))

    def _warn_once(self, subject: str, warning: str) -> None:
        if warning and warning != self._warnings.get(subject):
            log.warning("cannot set up %s: %s", subject, warning)
        if warning:
            self._warnings[subject] = warning
        else:
            self._warnings.pop(subject, None)


def _is_encrypted(interfaces: Iterable[Interface]) -> bool:
    return any(each.segment.source for each in interfaces)


def _taken_port(plan: Plan, namespace: Namespace) -> str:
    """An allocation does not begin without a port of the node, since another node may have it."""
    fronts = port_fronts(mapped_ports(plan, namespace)) if plan.conflicts else {}
    taken = sorted(conflicts(fronts, plan.conflicts))
    return f"a program of the machine listens on port {taken[0].span}" if taken else ""


def cause(error: OSError) -> str:
    text = error.strerror or str(error)
    return f"{text}: {error.filename}" if error.filename else text
