"""Turns what should change into rows, finding a node for each new allocation.

An allocation gets its node and its ports together or not at all, and the one that it replaces is
stopped only if it does. So a version that fits nowhere takes nothing down.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby

from msgspec.structs import replace

from roost.core import allocations
from roost.core.agenda import earliest
from roost.core.evaluations import Account
from roost.core.place.placer import Placer, Spot
from roost.core.reconcile.intent import Intent, Stop, Want
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.model.evaluation import GroupChanges, Shortfall
from roost.model.registration import JobVersion


class Executor:
    def __init__(
        self,
        work: Workspace,
        account: Account,
        version: JobVersion | None,
        deployment: Deployment | None,
        budget: int,
    ) -> None:
        self.changes: dict[str, GroupChanges] = {}
        self.shortfalls: dict[str, Shortfall] = {}
        self.retry_ns: int | None = None
        self._work = work
        self._account = account
        self._version = version
        self._deployment = deployment
        self._budget = budget
        self._cut_short = False
        self._made_room = False

    @property
    def finished(self) -> bool:
        # A node that one allocation left may now suit another that was refused earlier on.
        return not self._cut_short and not (self._made_room and self.shortfalls)

    def retire_group(self, name: str, current: list[Allocation], reason: str) -> None:
        self.carry_out(Intent(name, stops=[Stop(each, reason) for each in current]))

    def carry_out(self, intent: Intent) -> None:
        self.changes[intent.group] = intent.summary()
        self.retry_ns = earliest(self.retry_ns, intent.retry_ns)
        for allocation, reason in intent.stops:
            if not self._spend():
                return
            self._made_room |= allocation.live
            allocations.stop(self._work, allocation, reason, current=False)
        for allocation in intent.in_place:
            if not self._spend():
                return
            self._update_in_place(allocation)
        for index, wants in groupby(intent.wants, key=lambda want: want.job_index):
            self._place(self._work.versions[index], intent.group, list(wants))

    def _spend(self) -> bool:
        self._cut_short |= self._budget <= 0
        self._budget -= 1
        return not self._cut_short

    @cached_property
    def _acting(self) -> tuple[JobVersion, str]:
        """The current version, and the evaluation that answers for this pass."""
        if self._version is None:
            raise LookupError("a purged job can only have its allocations stopped")
        return self._version, self._account.acting(self._version).id

    def _deployment_id(self, job_index: int, group: str) -> str:
        deployment = self._deployment
        watched = deployment and deployment.active and deployment.job_index == job_index
        return deployment.id if deployment and watched and group in deployment.groups else ""

    def _update_in_place(self, allocation: Allocation) -> None:
        version, evaluation_id = self._acting
        self._work.update(
            self._work.allocations,
            allocation,
            job_index=version.create_index,
            evaluation_id=evaluation_id,
            deployment_id=self._deployment_id(version.create_index, allocation.group),
            healthy=None,
            judged_ns=0,
        )

    def _place(self, version: JobVersion, group: str, wants: Sequence[Want]) -> None:
        if self._cut_short:
            return
        placer = Placer(self._work, version, group)
        deployment_id = self._deployment_id(version.create_index, group)
        stopping: defaultdict[int, list[Allocation]] = defaultdict(list)
        for each in self._work.relevant[version.job]:
            if each.desired != "run" and each.group == group and not each.ended:
                stopping[each.slot].append(each)
        queued = 0
        for want in wants:
            if self._budget <= 0:
                self._cut_short = True
                return
            leaving = stopping.get(want.slot, [])
            if want.previous and want.previous.live:
                leaving = [*leaving, want.previous]
            # Once no node has room, only a slot that brings its own is worth a try.
            spot = None if placer.full and not leaving else placer.place(leaving, want.avoid)
            if spot is None:
                queued += 1
                continue
            self._create(want, version.job, group, deployment_id, spot, leaving)
            self._budget -= 1
        if queued:
            earlier = self.shortfalls.get(group)
            queued += earlier.queued if earlier else 0
            self.shortfalls[group] = replace(placer.explain(), queued=queued)

    def _create(
        self,
        want: Want,
        job: str,
        group: str,
        deployment_id: str,
        spot: Spot,
        leaving: Sequence[Allocation],
    ) -> None:
        work, previous = self._work, want.previous
        new_id = work.new_id()
        if previous:
            self._made_room |= previous.live
            allocations.stop(work, previous, want.reason, current=False, next_id=new_id)
        after = tuple(e.id for e in leaving if not work.allocations[e.id].ended) if leaving else ()
        allocation = Allocation(
            id=new_id,
            job=job,
            job_index=want.job_index,
            group=group,
            slot=want.slot,
            node_id=spot.node.id,
            node_name=spot.node.name,
            evaluation_id=self._acting[1],
            resources=spot.resources,
            ports=spot.ports,
            score=spot.score,
            after=after,
            deployment_id=deployment_id,
            canary=want.canary,
            previous_id=previous.id if previous else "",
            reschedules=want.reschedules,
            **work.birth(),
        )
        work.put(work.allocations, allocation)
