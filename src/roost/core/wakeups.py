"""Which jobs and nodes a set of writes may matter to.

Nothing else marks a job for scheduling: a stage writes rows, and this compares the old with the
new. Waking a job needlessly costs a pass that changes nothing; missing one leaves it waiting.
"""

from collections.abc import Iterable

from roost.core.network import pools
from roost.model.allocation import Allocation
from roost.model.cluster import Cluster
from roost.model.evaluation import Evaluation, Trigger
from roost.model.network import Lease
from roost.model.node import Node
from roost.model.registration import JobVersion
from roost.model.shortfall import Lack
from roost.state.draft import Draft
from roost.state.tables import Change


class Wakeups:
    def __init__(self, draft: Draft, changes: Iterable[Change]) -> None:
        self.jobs: dict[str, Trigger] = {}
        self.waiters: list[str] = []  # Blocked jobs, for which some of what they lack was released.
        self.changes_candidates = False  # Other nodes may suit a job now.
        self.nodes: dict[str, None] = {}
        self.fences = self.tokens = False
        self.former_bearers: list[Allocation] = []  # Their services and ports may now be unused.
        self._draft = draft
        self._eased: set[Lack] = set()
        self._all_blocked = self._all_system = self._exhausted = False
        changed_jobs: set[str] = set()
        for table, _, old, new in changes:
            of_job = table is draft.allocations or table is draft.versions or table is draft.jobs
            if of_job and (job := (new or old).job) not in changed_jobs:
                changed_jobs.add(job)
                for dependent in draft.dependents[job]:
                    self._wake(dependent.job, "queued-allocs")
            if table is draft.jobs and old and (new is None or new.job_index != old.job_index):
                self._release_dependencies(draft.versions.get(old.job_index))
            if table is draft.allocations:
                if old is not None and (old.service_keys or old.published):
                    self.former_bearers.append(old)
                if old is not None and new is not None:
                    self._allocation(old, new)
            elif table is draft.leases:
                self._lease(old, new)
            elif table is draft.networks or table is draft.publications:
                self._eased.update(("address", "port"))
            elif table is draft.peers:
                self._peers_changed()
            elif table is draft.evaluations:
                self._evaluation(old, new)
            elif table is draft.nodes:
                self._node(old, new)
            elif table is draft.versions:
                self._version(old, new)
                self._release_dependencies(old if new is None else None)
            elif table is draft.clusters:
                self._cluster(old, new)
            elif table is draft.pools:
                self._all_blocked = True
            elif table is draft.volumes or table is draft.claims:
                self._eased.add("volume")
                self._all_system |= table is draft.volumes
                if volume := draft.volumes.get(getattr(old, "volume_id", "")):
                    self.nodes[volume.node_id] = None
                elif node_id := getattr(old, "bind_node_id", ""):
                    self.nodes[node_id] = None
            elif table is draft.tokens:
                self.tokens = True
            elif table is draft.deployments:
                self._wake((new or old).job, "deployment-watcher")
            elif table is draft.jobs or table is draft.failures:
                self._wake((new or old).job, "alloc-failure")
        self._wake_waiters()

    def _wake(self, job: str, trigger: Trigger) -> None:
        self.jobs.setdefault(job, trigger)

    @property
    def frees_room(self) -> bool:
        return "capacity" in self._eased

    def _release_dependencies(self, former: JobVersion | None) -> None:
        """A finished job that was kept only for its dependents can now be collected."""
        for job in sorted(former.jobs_depended_on) if former else ():
            self._wake(job, "alloc-failure")

    def _allocation(self, old: Allocation, new: Allocation) -> None:
        if new.move and new.move != old.move:
            self._wake(new.job, "alloc-stop")
        if new.move and (new.move != old.move or new.ended != old.ended):
            for job in new.move.followers:
                self._wake(job, "deployment-watcher")
        if new.ended and not old.ended:
            self._release(new)
        elif new.desired != old.desired:
            self._wake(new.job, "preemption" if new.evicted_by else "alloc-stop")
        elif _progress(old) != _progress(new) or old.volumes != new.volumes:
            self._wake(new.job, "deployment-watcher")
        elif new.withdrawn_index > old.withdrawn_index:
            self._wake(new.job, "alloc-stop")
        elif {old.status, new.status} & {"unknown", "lost"} or old.attachments != new.attachments:
            self._wake(new.job, "node-update")
        elif old.status == "running" != new.status and self._is_older(new):
            self._wake(new.job, "deployment-watcher")  # Its successor need no longer start first.
        elif (old.after, old.current) == (new.after, new.current):
            return
        self._eased.add("victims")

    def _is_older(self, allocation: Allocation) -> bool:
        registration = self._draft.jobs.get(allocation.job)
        return registration is not None and registration.job_index != allocation.job_index

    def _release(self, ended: Allocation) -> None:
        self._wake(ended.job, "alloc-failure")
        self._eased.add("capacity")
        if ended.ports:
            self._eased.add("port")
        if ended.volumes:
            self._eased.add("volume")
        for successor in self._draft.waiting_on[ended.id]:
            self._wake(successor.job, "queued-allocs")
        node = self._draft.nodes.get(ended.node_id)
        volumes = (self._draft.volumes.get(each.volume_id) for each in ended.volumes)
        if (node and not node.takes_work) or any(each and each.unused for each in volumes):
            self.nodes[ended.node_id] = None

    def _evaluation(self, old: Evaluation | None, new: Evaluation | None) -> None:
        if old is None and new is not None and new.status == "pending":
            self._wake(new.job, new.trigger)
        if new is not None and new.status == "blocked":
            self.fences |= any(each.networks for each in (new.shortfalls or {}).values())

    def _lease(self, old: Lease | None, new: Lease | None) -> None:
        if new is not None and new.state == "free":
            self._eased.add("address")
        elif new is not None and not pools.free_count(self._draft, new.pool):
            self._exhausted = True
        self.fences |= bool(self._draft.quarantined[True] or (old and old.state == "quarantined"))

    def _peers_changed(self) -> None:
        self.fences = True
        for each in self._draft.withdrawing[True]:
            self._wake(each.job, "node-update")

    def _node(self, old: Node | None, new: Node | None) -> None:
        self._all_system = self.changes_candidates = True
        if self._draft.peers:
            self._peers_changed()
        self._all_blocked |= new is not None and new.takes_work
        if old is not None and self._draft.awaits_data_of(old):
            self._eased.add("volume")
        if node := new or old:
            self.nodes[node.id] = None
            for holder in self._draft.holders_on_node[node.id]:
                self._wake(holder.job, "node-drain" if node.drain else "node-update")

    def _version(self, old: JobVersion | None, new: JobVersion | None) -> None:
        if old is None and new is not None:
            self._wake(new.job, "job-register")
            # Its allocations may have become fair game, at a lower priority or a higher limit.
            self._eased.update(("capacity", "port", "victims") if new.number else ())

    def _cluster(self, old: Cluster | None, new: Cluster | None) -> None:
        if old and new:
            self._all_blocked |= old.settings != new.settings
            if old.collected_ns != new.collected_ns:
                self.tokens = True
                self.jobs |= dict.fromkeys(self._draft.every_job(), "node-update")
                self.nodes |= dict.fromkeys(node.id for node in self._draft.nodes)

    def _wake_waiters(self) -> None:
        if self._all_system:
            for version in self._draft.system_versions[True]:
                self._wake(version.job, "node-update")
        draft, blocked = self._draft, self._draft.evaluations_by_status["blocked"]
        if self._all_blocked:
            self.changes_candidates = True
            self.waiters = [each.job for each in blocked]
            return
        self.waiters = [e.job for lack in sorted(self._eased) for e in draft.blocked_for[lack]]
        # Work that waited for a node now lacks an address too, and only that sets off a fence.
        for each in blocked if self._exhausted else ():
            if any(g.has_namespace for v in draft.versions_of_job[each.job] for g in v.spec.groups):
                self._wake(each.job, "queued-allocs")


def _progress(allocation: Allocation) -> tuple[bool | None, ...]:
    """What lets an update take its next step."""
    preparation = (allocation.has_images, allocation.ready) if allocation.relieves else ()
    return (allocation.healthy, allocation.serves, *preparation)
