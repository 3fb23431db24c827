"""The whole state of a cluster, and the questions that both the core and the API ask of it."""

from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple, cast

from roost.model.acl import Policy, Role, Token
from roost.model.allocation import ENDED, Allocation
from roost.model.backup import Backup, Repository, Restore
from roost.model.built_image import BuiltImage
from roost.model.cluster import Cluster, Namespace, Pool
from roost.model.content import Content
from roost.model.controller_error import ControllerError, error_id
from roost.model.credentials import Authority, Invitation, NodeCredential
from roost.model.deployment import Deployment
from roost.model.evaluation import Evaluation
from roost.model.failures import Failures
from roost.model.job import Group, MigrateStrategy, UpdateStrategy
from roost.model.network import Lease, OverlayNetwork, Peer, Publication
from roost.model.node import Node
from roost.model.record import Stored
from roost.model.registration import JobVersion, Registration, split_job_key
from roost.model.restart import Restart
from roost.model.routing.records import Certificate, Host, Routing
from roost.model.routing.tags import concerns_proxy
from roost.model.stack import STACK_META
from roost.model.stack_records import Stack, StackRevision
from roost.model.variable import Variable
from roost.model.volume import Claim, Disk, Volume
from roost.model.volume_move import VolumeMove
from roost.state.table import Key, MultiIndex, Table, Tally

_by_id = attrgetter("id")
_by_job = attrgetter("job")


class Batch(NamedTuple):
    """The rows that one commit leaves, by table and key; None for a deleted one."""

    last_index: int
    rows: dict[str, dict[Key, Stored | None]]


class Tables:
    def __init__(self) -> None:
        self.index = 0
        self.clusters = Table("clusters", Cluster, _by_id)
        self.nodes = Table("nodes", Node, _by_id)
        self.versions = Table("versions", JobVersion, attrgetter("create_index"))
        self.jobs = Table("jobs", Registration, _by_job)
        self.deployments = Table("deployments", Deployment, _by_id)
        self.evaluations = Table("evaluations", Evaluation, _by_id)
        self.allocations = Table("allocations", Allocation, _by_id)
        self.restarts = Table("restarts", Restart, _by_id)
        self.pools = Table("pools", Pool, attrgetter("spec.name"))
        self.volumes = Table("volumes", Volume, _by_id)
        self.claims = Table("claims", Claim, _by_id)
        self.disks = Table("disks", Disk, _by_id)
        self.volume_moves = Table("volume_moves", VolumeMove, _by_id)
        self.repositories = Table("repositories", Repository, attrgetter("key"))
        self.backups = Table("backups", Backup, _by_id)
        self.restores = Table("restores", Restore, _by_id)
        self.failures = Table("failures", Failures, attrgetter("key"))
        self.networks = Table("networks", OverlayNetwork, attrgetter("name"))
        self.leases = Table("leases", Lease, attrgetter("key"))
        self.publications = Table("publications", Publication, attrgetter("span.key"))
        self.peers = Table("peers", Peer, attrgetter("node_id"))
        self.namespaces = Table("namespaces", Namespace, attrgetter("spec.name"))
        self.variables = Table("variables", Variable, attrgetter("key"))
        self.contents = Table("contents", Content, attrgetter("key"))
        self.images = Table("images", BuiltImage, attrgetter("key"))
        self.routings = Table("routings", Routing, attrgetter("key"))
        self.hosts = Table("hosts", Host, attrgetter("name"))
        self.certificates = Table("certificates", Certificate, attrgetter("key"))
        self.policies = Table("policies", Policy, attrgetter("spec.name"))
        self.roles = Table("roles", Role, _by_id)
        self.tokens = Table("tokens", Token, attrgetter("accessor_id"))
        self.authorities = Table("authorities", Authority, _by_id)
        self.invitations = Table("invitations", Invitation, _by_id)
        self.credentials = Table("credentials", NodeCredential, attrgetter("node_id"))
        self.errors = Table("errors", ControllerError, _by_id)
        self.stacks = Table("stacks", Stack, attrgetter("key"))
        self.stack_revisions = Table("stack_revisions", StackRevision, attrgetter("key"))
        self.by_name: dict[str, Table[Any]] = {
            table.name: table for table in vars(self).values() if isinstance(table, Table)
        }

        self.nodes_named = self.nodes.index(attrgetter("name"))
        self.children = self.jobs.index(attrgetter("parent"))
        # By job: the allocations that bear on a decision.
        self.relevant = self.allocations.index(
            lambda a: (a.current or a.observed.status not in ENDED) and a.job
        )
        self.versions_of_job = self.versions.index(_by_job)
        self.deployments_of_job = self.deployments.index(_by_job)
        self.restarts_of_job = self.restarts.index(_by_job)
        self.evaluations_of_job = self.evaluations.index(_by_job)
        self.open_evaluations = self.evaluations.index(lambda each: each.open and each.job)
        self.volumes_on_node = self.volumes.index(attrgetter("node_id"))
        self.claims_of_job = self.claims.index(_by_job)
        self.claims_on_volume = self.claims.index(attrgetter("volume_id"))
        self.binds_on_node = self.claims.index(attrgetter("bind_node_id"))
        self.binds_of_path = self.claims.index(
            lambda c: c.bind_node_id and (split_job_key(c.job)[0], c.source)
        )
        self.moves_of_volume = self.volume_moves.followed_by(MultiIndex(attrgetter("source_ids")))
        self.active_moves = self.volume_moves.index(attrgetter("active"))
        self.leaving_disks = self.disks.index(lambda each: bool(each.heir_id))
        self.backups_of = self.backups.index(attrgetter("scope"))
        self.backups_in_stage = self.backups.index(attrgetter("stage"))
        self.active_restores = self.restores.index(attrgetter("active"))
        self.backed_up_versions = self.versions.index(
            lambda v: any(g.backup for g in v.spec.groups)
        )
        self.versions_fixing = self.versions.followed_by(MultiIndex(_fixed_networks))
        self.routed_versions = self.versions.index(lambda v: concerns_proxy(v.spec))
        self.routed_version = self.versions.index(
            lambda v: concerns_proxy(v.spec) and v.create_index
        )
        self.own_certificates = self.certificates.index(lambda each: not each.issuer)
        self.disks_at = self.disks.index(attrgetter("job", "group", "slot", "node_id"))
        self.leases_in_pool = self.leases.index(attrgetter("pool"))
        self.tokens_with = self.tokens.index(attrgetter("digest"))
        self.versions_of_stack = self.versions.index(
            lambda v: STACK_META in v.spec.meta and (v.spec.namespace, v.spec.meta[STACK_META])
        )
        self.revisions_of_stack = self.stack_revisions.index(attrgetter("stack"))
        self.stacks_tearing_down = self.stacks.index(attrgetter("is_tearing_down"))
        self.variables_in_folder = self.variables.index(lambda v: (v.namespace, v.folder))
        self.lease_counts = self.leases.followed_by(Tally(attrgetter("pool", "state")))

    @property
    def cluster(self) -> Cluster:
        return next(iter(self.clusters))

    @property
    def repository(self) -> Repository | None:
        return next(iter(self.repositories), None)

    def current_version(self, job: str) -> JobVersion | None:
        registration = self.jobs.get(job)
        return self.versions[registration.job_index] if registration else None

    def is_current(self, allocation: Allocation) -> bool:
        """Whether it is of its job's current version, or of one that differs in counts alone."""
        version = self.current_version(allocation.job)
        return bool(version and version.release == self.versions[allocation.job_index].release)

    @property
    def routing(self) -> Routing | None:
        """None while it is off."""
        return next((each for each in self.routings if each.is_on), None)

    def is_routed(self, allocation: Allocation) -> bool:
        return bool(self.routed_version[allocation.job_index])

    def move_of(self, volume_id: str) -> VolumeMove | None:
        return next((each for each in self.moves_of_volume[volume_id] if each.active), None)

    def is_being_replaced(self, volume_id: str) -> bool:
        return any(each.replaced_id == volume_id for each in self.active_restores[True])

    def node_name(self, node_id: str) -> str:
        """The start of its id, if it was removed."""
        node = self.nodes.get(node_id)
        return node.name if node else node_id[:8]

    def error_of(self, controller: str, key: str) -> str:
        error = self.errors.get(error_id(controller, key))
        return error.text if error else ""

    def history(self, job: str) -> list[JobVersion]:
        """The job's versions, newest first, without those from before a purge."""
        registration = self.jobs.get(job)
        if registration is None:
            return []
        own = (v for v in self.versions_of_job[job] if v.create_index >= registration.create_index)
        return sorted(own, key=attrgetter("create_index"), reverse=True)

    def stack_versions(self, namespace: str, name: str) -> list[JobVersion]:
        """The current versions of a stack's jobs, in order of id."""
        found = self.versions_of_stack[namespace, name]
        own = (v for v in found if self.current_version(v.job) is v and not v.spec.parent_id)
        return sorted(own, key=_by_job)

    def stack_history(self, stack: str) -> list[StackRevision]:
        """Newest first."""
        return sorted(self.revisions_of_stack[stack], key=attrgetter("number"), reverse=True)

    def deployment_of(self, version: JobVersion) -> Deployment | None:
        found = self.deployments_of_job[version.job]
        return next((each for each in found if each.job_index == version.create_index), None)

    def group_of(self, allocation: Allocation) -> Group:
        return self.versions[allocation.job_index].group(allocation.group)

    def health_policy_of(self, allocation: Allocation) -> UpdateStrategy | MigrateStrategy | None:
        """What its node judges it by. None if it is not watched, or an operator judges it."""
        if not allocation.watch_id:
            return None
        version, group = self.versions[allocation.job_index], self.group_of(allocation)
        policy = version.update_of(group) if allocation.deployment_id else group.migrate
        return None if policy is None or policy.health_check == "manual" else policy

    def snapshot(self) -> Batch:
        """Every row. Rows are immutable, so the result may be encoded while the tables change."""
        return Batch(self.index, {name: dict(t.rows) for name, t in self.by_name.items()})

    def apply(self, batch: Batch) -> list["Change"]:
        changes: list[Change] = []
        for name, rows in batch.rows.items():
            table = self.by_name[name]
            if all(rows.values()) and table.rows.keys().isdisjoint(rows.keys()):
                table.insert(cast("dict[Key, Stored]", rows))
                changes += zip(repeat(table), rows, repeat(None), rows.values())
            else:
                changes += [(table, key, table.write(key, new), new) for key, new in rows.items()]
        self.index = batch.last_index
        return changes


def _fixed_networks(version: JobVersion) -> set[str]:
    return {name for group in version.spec.groups for name in group.fixed_addresses}


# A table, a key, the old row and the new. A plain tuple, since there is one for every write.
Change = tuple[Table[Any], Key, Any, Any]
