"""How far one version of a job has got: its allocations, read once, and the counts that follow."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Literal, NamedTuple

from roost.core.dependencies import awaited_jobs
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.model.job import Group
from roost.model.problem import quoted
from roost.model.registration import JobVersion
from roost.model.stack import SERVICE_META
from roost.state.tables import Tables

ACTIVE = frozenset({"pending", "running"})  # Neither ended nor on a silent node.


class GroupProgress(NamedTuple):
    name: str
    wanted: int
    done: int
    goal: Literal["healthy", "running", "complete"]  # What `done` counts.
    running: int
    old: int = 0  # Running on an earlier version.
    new: int = 0  # Running on this one.
    unhealthy: int = 0  # Running, and was healthy once.

    @property
    def text(self) -> str:
        return f"{self._counts}, {self.unhealthy} unhealthy" if self.unhealthy else self._counts

    @property
    def _counts(self) -> str:
        if not self.wanted:
            return "none running"
        if self.old:
            new = f" and {self.new} new" if self.new else ""
            updated = self.done if self.goal == "healthy" else self.new
            return f"{self.old} old{new} running, {updated} of {self.wanted} updated"
        running = f", {self.running} running" if self.running > self.done else ""
        return f"{self.done}/{self.wanted} {self.goal}{running}"


class Progress:
    """It reads the tables lazily, so use it before they change."""

    def __init__(self, state: Tables, version: JobVersion, deployment: Deployment | None) -> None:
        self._state = state
        self.version, self.spec, self.deployment = version, version.spec, deployment
        self.allocations = state.relevant[version.job]
        self.service = version.spec.meta.get(SERVICE_META, "")
        self.is_batch = version.spec.type in ("batch", "sysbatch")
        self.is_deploying = deployment is not None and deployment.status == "running"
        self.is_blocked = any(e.status == "blocked" for e in state.open_evaluations[version.job])
        # By index. The version need not be the current one, so `Tables.is_current` will not do.
        self.same_release = {
            each.create_index: each.number
            for each in state.history(version.job)
            if each.release == version.release
        }

    @property
    def subject(self) -> str:
        """To begin a sentence."""
        return f"Service {quoted(self.service)}" if self.service else f"Job {quoted(self.spec.id)}"

    @cached_property
    def newest(self) -> list[Allocation]:
        """One for each slot: a canary or a successor, if the old one runs on beside it."""
        per_node = self.spec.on_every_node
        slots: dict[tuple[str, int | str], Allocation] = {}
        for each in self.allocations:
            if each.desired == "run":
                slot = each.group, each.node_id if per_node else each.slot
                if slots.setdefault(slot, each).create_index < each.create_index:
                    slots[slot] = each
        return list(slots.values())

    @cached_property
    def statuses(self) -> Counter[str]:
        """Of the newest allocations."""
        return Counter([each.observed.status for each in self.newest])

    @cached_property
    def groups(self) -> list[GroupProgress]:
        statuses, up = defaultdict[str, list[str]](list), defaultdict[str, list[Allocation]](list)
        for each in self.newest:
            statuses[each.group].append(each.observed.status)
        for each in self.allocations:
            if each.observed.status == "running" and each.desired == "run":
                up[each.group].append(each)
        return [self._group(each, statuses[each.name], up[each.name]) for each in self.spec.groups]

    def _group(self, group: Group, statuses: list[str], up: list[Allocation]) -> GroupProgress:
        name, deployment = group.name, self.deployment
        new = [each for each in up if each.job_index in self.same_release]
        more = (
            len(up) - len(new),
            len(new),
            len([a for a in up if a.health.verdict and not a.observed.passing]),
        )
        if deployment and deployment.status != "successful" and name in deployment.groups:
            rollout = deployment.groups[name]
            # A deployment that is over no longer counts.
            healthy = (
                rollout.healthy if deployment.active else sum(bool(a.health.verdict) for a in new)
            )
            return GroupProgress(name, rollout.desired_total, healthy, "healthy", len(new), *more)
        wanted = len(statuses) if self.spec.on_every_node else group.count
        running = statuses.count("running")
        finished = statuses.count("complete") if self.is_batch or group.may_finish else 0
        if self.is_batch or (finished and not running):
            return GroupProgress(name, wanted, finished, "complete", running)
        return GroupProgress(name, wanted, running + finished, "running", running, *more)

    @cached_property
    def awaits(self) -> tuple[str, ...]:
        """The ids of the jobs that hold it up. Its own, while one group waits for another."""
        if not self.version.jobs_depended_on:
            return ()
        has_none = self.spec.on_every_node and any(
            group.count and not progress.wanted
            for group, progress in zip(self.spec.groups, self.groups, strict=True)
        )
        is_behind = any(each.old or each.done < each.wanted for each in self.groups)
        if is_behind or has_none or self.is_deploying:
            return awaited_jobs(self._state, self.version)
        return ()

    @property
    def is_active(self) -> bool:
        return not ACTIVE.isdisjoint(self.statuses)

    @property
    def is_ailing(self) -> bool:
        return any(
            each.observed.status in ("failed", "lost", "unknown")
            or each.health.verdict is False
            or (
                each.observed.status == "pending"
                and any(t.restarts for t in (each.observed.tasks or {}).values())
            )
            for each in self.newest
        )

    @property
    def is_moving(self) -> bool:
        """Whether some allocation is on its way to another state, and may make room or news."""
        return any(
            self.is_batch
            or each.observed.status == "pending"
            or each.desired != "run"
            or (
                self.is_deploying
                and each.health.verdict is None
                and each.job_index in self.same_release
            )
            for each in self.allocations
            if each.observed.status in ACTIVE
        )

    @property
    def has_failed(self) -> bool:
        """Whether only a new version would try all of it again."""
        failed = self.deployment is not None and self.deployment.status == "failed"
        return failed or "failed" in self.statuses
