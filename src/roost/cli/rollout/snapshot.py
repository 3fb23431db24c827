"""What the server says of a job at one moment of a rollout, and the counts that follow from it."""

from dataclasses import dataclass
from functools import cached_property

from roost.cli.describe import by_slot, has_relapsed, health, is_active, runs_per_node, slot_index
from roost.cli.output import Json
from roost.model.problem import quoted
from roost.model.stack import SERVICE_META, Terms, terms_of


@dataclass(frozen=True)
class GroupProgress:
    name: str
    wanted: int
    running: int
    done: int
    goal: str  # What `done` counts: "healthy", "running" or "complete".
    old: int = 0  # Running on an earlier version.
    new: int = 0  # Running on the one that is followed.
    relapsed: int = 0  # Running, but no longer healthy.

    def __str__(self) -> str:
        return f"{self._counts}, {self.relapsed} unhealthy" if self.relapsed else self._counts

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


@dataclass(frozen=True)
class Snapshot:
    submitted: Json  # The version of the job that is being followed.
    evaluation: Json  # The one that its submission caused.
    job: Json | None  # The job as it is now, if it has not been purged.
    deployment: Json | None  # The submitted version's, if it has one.
    allocations: list[Json]
    evaluations: list[Json]
    awaits: tuple[str, ...] = ()  # The jobs that it depends on, and that have not got far enough.

    @property
    def terms(self) -> Terms:
        return terms_of(self.submitted.get("Meta"))

    @property
    def service(self) -> str:
        """Its name in its stack, if it has one."""
        return str((self.submitted.get("Meta") or {}).get(SERVICE_META, ""))

    @property
    def subject(self) -> str:
        """To begin a sentence."""
        if self.service:
            return f"Service {quoted(self.service)}"
        return f"Job {quoted(self.submitted['ID'])}"

    @property
    def other_awaited(self) -> list[str]:
        """A job awaits itself while one of its groups waits for another."""
        return [each for each in self.awaits if each != self.submitted["ID"]]

    @property
    def is_batch(self) -> bool:
        return self.submitted["Type"] in ("batch", "sysbatch")

    @property
    def is_per_node(self) -> bool:
        return runs_per_node(self.submitted)

    @cached_property
    def current(self) -> list[Json]:
        """Each slot's newest allocation, without those that the job no longer wants."""
        counts = {group["Name"]: group["Count"] for group in self.submitted["TaskGroups"]}
        newest = {}
        # When a silent node returns, an original may outlast the newer one that stood in for it.
        for allocation in sorted(
            self.allocations, key=lambda each: (each["DesiredStatus"] == "run", each["CreateIndex"])
        ):
            node = allocation["NodeID"] if self.is_per_node else ""
            newest[*by_slot(allocation), node] = allocation
        return [
            allocation
            for _, allocation in sorted(newest.items())
            if allocation["DesiredStatus"] == "run"
            and (
                is_active(allocation)
                or slot_index(allocation) < counts.get(allocation["TaskGroup"], 0)
            )
        ]

    @cached_property
    def groups(self) -> list[GroupProgress]:
        return [self._progress(group) for group in self.submitted["TaskGroups"]]

    def _progress(self, group: Json) -> GroupProgress:
        name = group["Name"]
        own = [allocation for allocation in self.current if allocation["TaskGroup"] == name]
        running = [allocation for allocation in own if allocation["ClientStatus"] == "running"]
        # Not only the current ones: an old allocation runs on beside a canary or a successor.
        up = [
            each
            for each in self.allocations
            if (each["TaskGroup"], each["ClientStatus"]) == (name, "running")
            and each["DesiredStatus"] == "run"
        ]
        new = list(filter(self.is_submitted_version, up))
        more = len(up) - len(new), len(new), sum(map(has_relapsed, up))
        deployment = self.deployment
        if deployment and deployment["Status"] != "successful" and name in deployment["TaskGroups"]:
            state = deployment["TaskGroups"][name]
            healthy = state["HealthyAllocs"]
            if deployment["Status"] not in ("running", "paused"):  # It no longer counts.
                healthy = sum(health(each) == "healthy" for each in new)
            return GroupProgress(name, state["DesiredTotal"], len(new), healthy, "healthy", *more)
        wanted = len(own) if self.is_per_node else group["Count"]
        complete = sum(allocation["ClientStatus"] == "complete" for allocation in own)
        finished = complete if self.is_batch or group.get("MayFinish") else 0
        if self.is_batch or (finished and not running):
            return GroupProgress(name, wanted, len(running), finished, "complete")
        return GroupProgress(name, wanted, len(running), len(running) + finished, "running", *more)

    @property
    def is_complete(self) -> bool:
        return all(group.goal == "complete" for group in self.groups)

    @property
    def has_failed(self) -> bool:
        if self.deployment and self.deployment["Status"] == "failed":
            return True
        return any(each["ClientStatus"] == "failed" for each in self.current)

    @property
    def is_moving(self) -> bool:
        """Whether some allocation is on its way to another state, and may make room or news."""
        deploying = self.deployment is not None and self.deployment["Status"] == "running"
        return any(
            self.is_batch
            or allocation["ClientStatus"] == "pending"
            or allocation["DesiredStatus"] != "run"
            or (deploying and self.is_submitted_version(allocation) and not health(allocation))
            for allocation in filter(is_active, self.allocations)
        )

    def is_submitted_version(self, allocation: Json) -> bool:
        return bool(allocation["JobVersion"] == self.submitted["Version"])
