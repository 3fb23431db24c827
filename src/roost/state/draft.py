"""The core's own copy of the state, which runs ahead of the disk by at most one commit.

It shares its rows with the committed state but not its tables, so the core reads and writes plain
dictionaries, and no reader can see what is not committed. Every write is logged with the row that
it replaced: the log is the next commit, the way back to a savepoint, and the source of wake-ups.
"""

from collections.abc import Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple, TypedDict

from msgspec.structs import replace

from roost.model.allocation import ENDED, Allocation
from roost.model.deployment import Deployment
from roost.model.node import Node
from roost.model.record import Stored
from roost.model.registration import JobVersion
from roost.state.free_leases import FreeLeases
from roost.state.roster import Rosters
from roost.state.table import Key, MultiIndex, Row, Table, Tally
from roost.state.tables import Batch, Change, Tables


class Savepoint(NamedTuple):
    log_length: int
    last_index: int


class Birth(TypedDict):
    create_index: int
    modify_index: int
    create_ns: int
    modify_ns: int


class Draft(Tables):
    def __init__(self, committed: Tables) -> None:
        super().__init__()
        self.now_ns = 0
        self.log: list[Change] = []

        allocations = self.allocations
        # By job: all but those that are `relevant`.
        self.past = allocations.index(
            # Guards against: a slot's current allocation is collected
            lambda a: not a.current and a.observed.status in ENDED and a.job
        )
        self.rosters = allocations.followed_by(Rosters(self.versions))
        holders = allocations.where(lambda a: a.observed.status not in ENDED)
        self.holders_in_group = holders.index(attrgetter("job", "group"))
        self.holders_on_node = holders.index(attrgetter("node_id"))
        self.stopping = holders.index(lambda a: a.desired != "run" and (a.job, a.group))
        self.holders_of_port = allocations.where(_has_ports).followed_by(MultiIndex(_port_numbers))
        entangled = allocations.where(_is_entangled)
        self.waiting_on = entangled.followed_by(MultiIndex(attrgetter("after")))
        self.waiting_in_job = entangled.index(lambda a: a.after and a.job)
        self.heirs_of = entangled.followed_by(MultiIndex(_awaited_disks))
        self.users_of_volume = entangled.followed_by(MultiIndex(_used_volumes))
        self.awaiting_disks = entangled.index(lambda each: bool(each.awaited_disk))
        self.withdrawing = entangled.index(lambda each: each.withdrawn_index > 0)
        self.allocations_by_name = entangled.followed_by(MultiIndex(_names_held))
        self.deployed = allocations.followed_by(
            Tally(attrgetter("deployment_id", "group", "health.state"))
        )
        self.disturbed_nodes = self.nodes.index(lambda n: n.status != "ready" or bool(n.drain))
        self.evacuating = self.nodes.index(attrgetter("is_evacuating"))
        self.version_use = allocations.followed_by(Tally(attrgetter("job_index")))
        self.evaluations_by_status = self.evaluations.index(attrgetter("status"))
        self.volumes_named = self.volumes.index(attrgetter("spec.name"))
        self.retired_volumes = self.volumes.index(lambda each: each.state == "retired")
        self.provisioners = self.versions.followed_by(MultiIndex(_sole_volumes))
        self.claims_of_slot = self.claims.index(attrgetter("job", "group", "slot"))
        self.disks_of_job = self.disks.index(attrgetter("job"))
        self.disks_of_slot = self.disks.index(attrgetter("job", "group", "slot"))
        self.disks_on_node = self.disks.index(attrgetter("node_id"))
        self.failures_of_job = self.failures.index(attrgetter("job"))
        self.system_versions = self.versions.index(
            lambda v: v.spec.on_every_node and not v.spec.is_parent
        )
        self.dependents = self.versions.followed_by(MultiIndex(attrgetter("jobs_depended_on")))
        self.priorities = self.versions.followed_by(Tally(attrgetter("spec.priority")))
        self.dispatched_with = self.jobs.index(
            lambda j: j.idempotency_token and (j.parent, j.idempotency_token)
        )
        self.versions_with_port = self.versions.followed_by(MultiIndex(_static_ports))
        self.publications_of_job = self.publications.index(attrgetter("job"))
        self.publications_of_port = self.publications.followed_by(
            MultiIndex(attrgetter("span.numbers"))
        )
        self.leases_of_holder = self.leases.index(attrgetter("holder"))
        self.quarantined = self.leases.index(lambda each: each.state == "quarantined")
        self.free_leases = self.leases.followed_by(FreeLeases(self.leases))
        self.fenced = self.peers.index(lambda each: each.fence_index > 0)
        self.peers_with_key = self.peers.index(attrgetter("key"))
        for name, table in self.by_name.items():
            table.insert(committed.by_name[name].rows)
        self.index = committed.index

    def every_job(self) -> list[str]:
        """Purged ones that left rows behind included."""
        tables = (self.jobs, self.versions, self.evaluations, self.failures, self.disks)
        return sorted({row.job for table in tables for row in table})

    def versions_of_release(self, version: JobVersion) -> set[int]:
        """The indexes of the version, and of those that differ from it in counts alone."""
        versions = self.versions_of_job[version.job]
        return {each.create_index for each in versions if each.release == version.release}

    def disturbed(self, job: str) -> list[Allocation]:
        """The job's allocations that have not ended, on nodes that are silent or draining."""
        own, nodes = self.relevant[job], self.disturbed_nodes[True]
        if len(nodes) < len(own):
            return [a for node in nodes for a in self.holders_on_node[node.id] if a.job == job]
        holders = ((each, self.nodes[each.node_id]) for each in own if not each.ended)
        return [each for each, node in holders if node.status != "ready" or node.drain]

    def canaries_of(self, deployment: Deployment, group: str) -> list[Allocation]:
        roster = self.rosters[deployment.job].get(group)
        unsettled = (a for seat in roster.unsettled.values() for a in seat) if roster else ()
        return [each for each in unsettled if each.canary and each.deployment_id == deployment.id]

    def awaits_data_of(self, node: Node) -> bool:
        """Whether it may yet tell a restored server of data that is newer than the snapshot."""
        return node.status == "ready" and not self.has_heard(node)

    @property
    def awaits_data(self) -> bool:
        return bool(self.cluster.restore_index) and any(map(self.awaits_data_of, self.nodes))

    def has_heard(self, node: Node) -> bool:
        """Since the last restore."""
        return max(node.create_index, node.heard_index) >= self.cluster.restore_index

    def birth(self) -> Birth:
        """The fields that a row made now begins with."""
        index, now_ns = self.index, self.now_ns
        return {
            "create_index": index,
            "modify_index": index,
            "create_ns": now_ns,
            "modify_ns": now_ns,
        }

    def put(self, table: Table[Row], row: Row) -> Row:
        key = table.key_of(row)
        self.log.append((table, key, table.write(key, row), row))
        return row

    def put_new(self, table: Table[Row], rows: Sequence[Row]) -> None:
        """Put many rows, none of which the table has yet."""
        keys = list(map(table.key_of, rows))
        table.insert(dict(zip(keys, rows, strict=True)))
        self.log += zip(repeat(table), keys, repeat(None), rows)

    def update(self, table: Table[Row], row: Row, **fields: Any) -> Row:
        """Change some fields of the row with this one's key. Writes nothing if none differs."""
        old = table.rows[table.key_of(row)]
        for name, value in fields.items():
            if getattr(old, name) != value:
                new = replace(old, modify_index=self.index, modify_ns=self.now_ns, **fields)
                return self.put(table, new)
        return old

    def delete(self, table: Table[Row], row: Row) -> None:
        key = table.key_of(row)
        self.log.append((table, key, table.write(key, None), None))

    def begin(self) -> Savepoint:
        """Start a unit of work, with an index of its own."""
        savepoint = Savepoint(len(self.log), self.index)
        self.index += 1
        return savepoint

    def end(self, savepoint: Savepoint) -> list[Change]:
        """Return the unit's changes. One without any gives its index back."""
        changes = self.log[savepoint.log_length :]
        if not changes:
            self.index = savepoint.last_index
        return changes

    def roll_back(self, savepoint: Savepoint) -> None:
        while len(self.log) > savepoint.log_length:
            table, key, old, _ = self.log.pop()
            table.write(key, old)
        self.index = savepoint.last_index

    def take_batch(self) -> Batch | None:
        """Empty the log into a commit, in which only each row's last value remains."""
        if not self.log:
            return None
        rows: dict[str, dict[Key, Stored | None]] = {name: {} for name in self.by_name}
        for table, key, _, new in self.log:
            rows[table.name][key] = new
        self.log = []
        return Batch(self.index, {name: each for name, each in rows.items() if each})


def _sole_volumes(version: JobVersion) -> set[tuple[str, str]]:
    spec = version.spec
    groups = () if spec.stop else spec.groups
    return {(spec.namespace, source) for group in groups for source in group.sole_volumes}


def _static_ports(version: JobVersion) -> set[int]:
    ports = (port for group in version.spec.groups for _, port in group.ports if port.value)
    return {number for port in ports for number in port.span.numbers}


def _has_ports(each: Allocation) -> object:
    return each.ports and each.observed.status not in ENDED


def _port_numbers(each: Allocation) -> set[int]:
    return {number for port in each.ports for number in range(port.value, port.value + port.count)}


def _is_entangled(each: Allocation) -> object:
    """With other allocations, volumes or the overlay, as most are not."""
    on_overlay = each.service_keys or each.published or each.withdrawn_index
    return each.after or each.inherits or each.volumes or each.awaited_disk or on_overlay


def _awaited_disks(allocation: Allocation) -> tuple[str, ...]:
    awaits = allocation.inherits and allocation.current and not allocation.has_started
    return allocation.inherits if awaits else ()


def _used_volumes(allocation: Allocation) -> set[str] | tuple[()]:
    if not allocation.volumes or allocation.observed.status in ENDED:
        return ()
    return {lease.volume_id for lease in allocation.volumes}


def _names_held(allocation: Allocation) -> set[str | int] | tuple[()]:
    """The keys of its services and of its ingress ports, while it is relevant."""
    if not (allocation.service_keys or allocation.published):
        return ()
    if allocation.observed.status in ENDED and not allocation.current:
        return ()
    return {*allocation.service_keys, *(port.publication_key for port in allocation.published)}
