"""Service and batch groups: `count` slots, each with one current allocation.

A slot is empty, or its allocation is live (up to date, older, or outdated), vacated (stopped or
lost), failed, or complete. A canary stands beside its slot's allocation until it is promoted.

While a deployment is unpromoted, paused or failed it is *held*: it replaces nothing, and a slot
that loses its allocation gets another of the version that it had.
"""

from itertools import chain, count, islice

from roost.core.deployments import plan_rollout
from roost.core.reconcile.intent import Intent, Stop, Want
from roost.core.reconcile.outdated import find_outdated, same_tasks
from roost.core.reconcile.reschedule import GiveUp, Retry, next_attempt, remember
from roost.core.versions import last_stable
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment, Rollout
from roost.model.job import Group
from roost.model.registration import JobVersion


class ReplicatedGroup:
    def __init__(
        self, work: Workspace, version: JobVersion, group: Group, current: list[Allocation]
    ) -> None:
        self.name = group.name
        self._work = work
        self._version = version
        self._group = group
        self._current = sorted(current, key=lambda each: (each.slot, each.create_index))
        # Abandoned canaries are about to go, and say nothing of what the slots run.
        self._outdated = find_outdated(
            work, version, group.name, (each for each in self._current if not each.canary)
        )

    def plan_rollout(self) -> Rollout | None:
        update, total = self._group.update, self._group.count
        if self._version.spec.type != "service" or not (update and update.max_parallel and total):
            return None
        return plan_rollout(update, total, update.canary if self._outdated else 0)

    def has_promoted_canaries(self, deployment: Deployment) -> bool:
        """Whether a promotion has made this reading of the group stale."""
        rows = self._work.allocations
        return any(each.canary and not rows[each.id].canary for each in self._current)

    def reconcile(self, deployment: Deployment | None, force: bool) -> Intent:
        self._intent = Intent(self.name)
        self._deployment = deployment
        self._rollout = rollout = deployment.groups.get(self.name) if deployment else None
        self._status = deployment.status if deployment and rollout else "successful"
        self._held = self._status != "successful" and (
            self._status != "running" or bool(rollout and rollout.unpromoted)
        )
        self._force = force

        slots, canaries = self._seat()
        outdated = []
        for allocation in chain(slots.values(), canaries.values()):
            if not allocation.live:
                self._succeed(allocation)
            elif allocation.id in self._outdated:
                outdated.append(allocation)
            elif allocation.job_index != self._version.create_index:
                self._intent.in_place.append(allocation)
            else:
                self._intent.untouched += 1
        self._replace(outdated, slots)
        self._add_canaries(outdated, canaries)
        self._fill(slots)
        return self._intent

    def _seat(self) -> tuple[dict[int, Allocation], dict[int, Allocation]]:
        """Each slot's allocation, and its canary. Those left without a seat are stopped."""
        slots: dict[int, Allocation] = {}
        canaries: dict[int, Allocation] = {}
        stops, deployment = self._intent.stops, self._deployment
        for each in self._current:
            if each.canary:
                if deployment and deployment.active and each.deployment_id == deployment.id:
                    canaries[each.slot] = each
                else:
                    stops.append(Stop(each, "its deployment ended before it was promoted"))
            elif each.slot >= self._group.count:
                stops.append(Stop(each, "its group was scaled down"))
            elif rival := slots.get(each.slot):
                loser, slots[each.slot] = sorted((rival, each), key=lambda a: (a.live, a.job_index))
                stops.append(Stop(loser, "a promoted canary took its place"))
            else:
                slots[each.slot] = each
        return slots, canaries

    def _succeed(self, previous: Allocation) -> None:
        """Decide what follows an allocation that was stopped, was lost, or has ended."""
        work, version = self._work, self._version
        if self._held and not same_tasks(work, previous, version):
            version = work.versions[previous.job_index]
        unchanged = same_tasks(work, previous, version)
        want = Want(
            previous.slot,
            version.create_index,
            previous=previous,
            reason="a new version took its place",
            canary=previous.canary,
            reschedules=previous.reschedules if unchanged else (),
            avoid=previous.node_id if unchanged and previous.status == "failed" else "",
        )
        if previous.desired != "run" or previous.job_index != version.create_index:
            self._intent.wants.append(want)
        elif previous.status == "complete" and version.spec.type == "batch":
            self._intent.untouched += 1
        else:
            self._reschedule(previous, want)

    def _reschedule(self, failed: Allocation, want: Want) -> None:
        now_ns, policy = self._work.now_ns, self._work.group_of(failed).reschedule
        verdict = Retry(now_ns, 0) if self._force else self._verdict(failed)
        if isinstance(verdict, GiveUp):
            self._intent.untouched += 1
        elif verdict.at_ns > now_ns:
            self._intent.retries_ns.append(verdict.at_ns)
        else:
            history = remember(policy, failed, now_ns, verdict.delay_ns)
            reason = "it failed and was rescheduled"
            self._intent.wants.append(
                want._replace(kind="reschedule", reason=reason, reschedules=history)
            )

    def _verdict(self, failed: Allocation) -> Retry | GiveUp:
        deployment = self._deployment
        ours = deployment is not None and failed.deployment_id == deployment.id
        if ours and self._status == "failed" and not failed.healthy:
            return GiveUp("it never became healthy, and its deployment has failed")
        return next_attempt(self._work.group_of(failed).reschedule, failed)

    def _replace(self, outdated: list[Allocation], slots: dict[int, Allocation]) -> None:
        chosen = outdated
        if self._held:
            chosen = []
        elif self._rollout and self._group.update:
            # Every slot that is out of service counts, whatever took it out. Replacing one of
            # those costs nothing more, so they go first.
            refreshed = {each.id for each in self._intent.in_place}
            down = {a.id for a in slots.values() if a.id not in refreshed and not _serves(a)}
            allowance = max(0, self._group.update.max_parallel - len(down))
            chosen = [each for each in outdated if each.id in down]
            chosen += islice((each for each in outdated if each.id not in down), allowance)
        index, reason = self._version.create_index, "a new version took its place"
        self._intent.wants += [Want(a.slot, index, "destructive", a, reason) for a in chosen]
        self._intent.untouched += len(outdated) - len(chosen)

    def _add_canaries(self, outdated: list[Allocation], canaries: dict[int, Allocation]) -> None:
        rollout = self._rollout
        if not (rollout and rollout.unpromoted and self._status == "running"):
            return
        taken = set(canaries)
        # In the slots that are to be replaced, so that a promotion does part of the work.
        for slot in chain((each.slot for each in outdated), count()):
            if len(taken) >= rollout.desired_canaries:
                return
            if slot not in taken:
                taken.add(slot)
                self._intent.wants.append(Want(slot, self._version.create_index, canary=True))

    def _fill(self, slots: dict[int, Allocation]) -> None:
        if len(slots) == self._group.count or (self._held and self._status != "failed"):
            return
        version = self._version
        if self._held and (stable := last_stable(self._work, version.job)):
            # A failed version spreads no further, if there is one that is known to work.
            known_good = stable.hashes.get(self.name)
            if known_good and known_good != version.hashes[self.name]:
                version = stable
        empty = (slot for slot in range(self._group.count) if slot not in slots)
        self._intent.wants += [Want(slot, version.create_index) for slot in empty]


def _serves(allocation: Allocation) -> bool:
    return allocation.live and (not allocation.watch_id or allocation.healthy is True)
