"""Which jobs a set of writes may matter to.

Nothing else marks a job for scheduling: a stage writes rows, and this compares old with new.
"""

from roost.core.controllers.base import Changes
from roost.core.network import pools
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.evaluation import Trigger
from roost.model.network import Lease
from roost.model.node import Node
from roost.model.registration import JobVersion
from roost.model.shortfall import Lack


class Wakeups:
    def __init__(self, draft: Workspace, changes: Changes) -> None:
        # The first cause stands, so the most telling come first.
        self.jobs: dict[str, Trigger] = {}
        self.eased: set[Lack] = set()  # Some of each was released.
        self.filled_pools: set[str] = set()  # Their last address was taken.
        self.may_help_any = False  # Whatever a blocked job lacks.
        self.changes_candidates = False  # Other nodes may suit a job now.
        self._draft = draft
        self._all_system = False
        self._of_nodes(changes)
        self._of_jobs(changes)
        self._of_resources(changes)
        self.changes_candidates |= self.may_help_any
        self._wake_system_jobs()

    def _of_nodes(self, changes: Changes) -> None:
        draft = self._draft
        for old, new in changes[draft.nodes]:
            self._node(old, new)
        settings = (
            old and new and old.settings != new.settings for old, new in changes[draft.clusters]
        )
        self.may_help_any |= bool(changes[draft.pools]) or any(settings)
        if changes.collects_garbage(draft):
            self.jobs |= dict.fromkeys(draft.every_job(), "node-update")

    def _of_jobs(self, changes: Changes) -> None:
        draft = self._draft
        for old_version, version in changes[draft.versions]:
            self._version(old_version, version)
        for known, evaluation in changes[draft.evaluations]:
            if known is None and evaluation and evaluation.status == "pending":
                self._wake(evaluation.job, evaluation.trigger)
        for old, new in changes[draft.allocations]:
            if old and new:
                self._allocation(old, new)
        for deployment in changes.rows(draft.deployments):
            self._wake(deployment.job, "deployment-watcher")
        for failures in changes.rows(draft.failures):
            self._wake(failures.job, "alloc-failure")
        for before, after in changes[draft.jobs]:
            if before and (after is None or after.job_index != before.job_index):
                self._release_former(draft.versions.get(before.job_index))
        registered = [each.job for each in changes.rows(draft.jobs)]
        for job in registered:
            self._wake(job, "alloc-failure")
        placed = [each.job for each in changes.rows(draft.allocations)]
        versioned = [each.job for each in changes.rows(draft.versions)]
        for job in dict.fromkeys((*registered, *placed, *versioned)):
            for dependent in draft.dependents[job]:
                self._wake(dependent.job, "queued-allocs")

    def _of_resources(self, changes: Changes) -> None:
        draft = self._draft
        for _, lease in changes[draft.leases]:
            self._lease(lease)
        if changes[draft.networks] or changes[draft.publications]:
            self.eased.update(("address", "port"))
        for old, move in changes[draft.volume_moves]:
            if old and old.is_paused and not (move and move.is_paused):
                for job in old.jobs:
                    self._wake(job, "queued-allocs")
        for claim in (old for old, new in changes[draft.claims] if old and not new):
            volume = draft.volumes.get(claim.volume_id)
            if volume and (node := draft.nodes.get(volume.node_id)) and node.drain:
                for user in draft.users_of_volume[volume.id]:  # It may have waited for its move.
                    self._wake(user.job, "node-drain")
        if changes[draft.volumes] or changes[draft.claims]:
            self.eased.add("volume")
            self._all_system |= bool(changes[draft.volumes])

    def _wake(self, job: str, trigger: Trigger) -> None:
        self.jobs.setdefault(job, trigger)

    def _release_former(self, former: JobVersion | None) -> None:
        if former is None:
            return
        for job in sorted(former.jobs_depended_on):  # One kept only for its dependents can go now.
            self._wake(job, "alloc-failure")
        if any(group.fixed_addresses for group in former.spec.groups):
            self.eased.add("address")

    def _allocation(self, old: Allocation, new: Allocation) -> None:
        before, status = old.observed.status, new.observed.status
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
        elif {before, status} & {"unknown", "lost"} or old.attachments != new.attachments:
            self._wake(new.job, "node-update")
        elif before == "running" != status and not self._draft.is_current(new):
            self._wake(new.job, "deployment-watcher")  # Its successor need no longer start first.
        elif (old.after, old.current) == (new.after, new.current):
            return
        self.eased.add("victims")

    def _release(self, ended: Allocation) -> None:
        self._wake(ended.job, "alloc-failure")
        # Guards against: freed room wakes nobody
        self.eased.add("capacity")
        if ended.ports:
            self.eased.add("port")
        if ended.volumes:
            self.eased.add("volume")
        for successor in self._draft.waiting_on[ended.id]:
            self._wake(successor.job, "queued-allocs")

    def _lease(self, new: Lease | None) -> None:
        if new is not None and new.state == "free":
            # Guards against: a freed address wakes nobody
            self.eased.add("address")
        elif new is not None and not pools.free_count(self._draft, new.pool):
            self.filled_pools.add(new.pool)

    def _node(self, old: Node | None, new: Node | None) -> None:
        self._all_system = self.changes_candidates = True
        self.may_help_any |= new is not None and new.takes_work
        if old is not None and self._draft.awaits_data_of(old):
            self.eased.add("volume")
        if node := new or old:
            for holder in self._draft.holders_on_node[node.id]:
                self._wake(holder.job, "node-drain" if node.drain else "node-update")

    def _version(self, old: JobVersion | None, new: JobVersion | None) -> None:
        if old is None and new is not None:
            self._wake(new.job, "job-register")
            # Its allocations may have become fair game, at a lower priority or a higher limit.
            self.eased.update(("capacity", "port", "victims") if new.number else ())
        elif new is None:
            self._release_former(old)

    def _wake_system_jobs(self) -> None:
        if self._all_system:
            for version in self._draft.system_versions[True]:
                for each in (version, *self._draft.dependents[version.job]):
                    self._wake(each.job, "node-update")


def _progress(allocation: Allocation) -> tuple[bool | None, ...]:
    """What lets an update take its next step."""
    observed = allocation.observed
    preparation = (observed.has_images, observed.ready) if allocation.staged_for else ()
    return (allocation.health.verdict, allocation.serves, *preparation)
