"""Reads a job's state again and again while it rolls out, through a restart of the server too."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from roost.cli.client import Client, NotFound, Unreachable, route
from roost.cli.command import Failure
from roost.cli.output import Json, warn
from roost.cli.rollout.snapshot import Snapshot

_PATIENCE_S = 60
_RETRY_S = 0.25

_Reading = TypeVar("_Reading")


def readings(read: Callable[[], _Reading | None]) -> Iterator[_Reading | None]:
    """What `read` returns, again and again, and None for each time that the server is away."""
    answered_s, is_away = time.monotonic(), False
    while True:
        try:
            reading = read()
        except Unreachable:
            if time.monotonic() - answered_s > _PATIENCE_S:
                raise
            if not is_away:
                warn("the server does not answer; trying again")
            is_away = True
            yield None
            time.sleep(_RETRY_S)
        else:
            answered_s, is_away = time.monotonic(), False
            yield reading


def rest_after(*snapshots: Snapshot, at_least_s: float = 0) -> None:
    """Thousands of allocations are costly to list, so they are listed less often."""
    time.sleep(max(at_least_s, min(1, sum(len(each.allocations) for each in snapshots) / 2000)))


class Watch:
    """Follows the change that the server acknowledged with `receipt`.

    With `past_failure`, a deployment that had failed before the change is no part of its outcome.
    """

    def __init__(self, client: Client, job_id: str, receipt: Json, past_failure: bool) -> None:
        self._client = client
        self._job_id = job_id
        self._receipt = receipt
        self._since_index = receipt["EvalCreateIndex"] if past_failure else 0
        self._submitted: Json | None = None
        self._evaluation: Json = {"Status": "pending"}
        self._evaluation_index = 0
        self._allocations_index = 0

    def read(self, wait: str = "500ms") -> Snapshot | None:
        """Once its allocations change, or after `wait`. None until the scheduler has seen it."""
        if self._submitted is None:
            self._submitted = self._submitted_version()
        if self._evaluation["Status"] == "pending":
            self._evaluation, self._evaluation_index = self._client.get_after(
                route("evaluation", self._receipt["EvalID"]), self._evaluation_index, wait
            )
            if self._evaluation["Status"] == "pending":
                return None
        # Before the allocations, so that those which its end lets start are among them.
        awaits = self._awaits(self._submitted)
        allocations, self._allocations_index = self._client.get_after(
            self._route("allocations"), self._allocations_index, wait
        )
        # The job comes before its deployment: a failure that reverts must not look superseded.
        job = self._job()
        deployment = self._deployment(self._submitted)
        evaluations = self._client.get(self._route("evaluations"))
        return Snapshot(
            self._submitted,
            self._evaluation,
            job,
            deployment,
            allocations or [],
            evaluations or [],
            awaits,
        )

    def _awaits(self, job: Json) -> tuple[str, ...]:
        if not any(group.get("DependsOn") for group in job["TaskGroups"]):
            return ()
        try:
            return tuple(self._client.get(self._route("why"))["Awaits"])
        except NotFound:
            return ()

    def _submitted_version(self) -> Json:
        """The receipt has an index, not a version, and someone else may have been quick."""
        index = self._receipt["JobModifyIndex"]
        job = self._job()
        if job and job["JobModifyIndex"] > index:
            versions = self._client.get(self._route("versions"))["Versions"]
            job = next((each for each in versions if each["JobModifyIndex"] <= index), None)
        if job is None:
            raise Failure("the job was purged as soon as it was submitted")
        return job

    def _job(self) -> Json | None:
        try:
            job: Json = self._client.get(self._route())
        except NotFound:
            return None
        return job

    def _deployment(self, job: Json) -> Json | None:
        own: list[Json] = [
            deployment
            for deployment in self._client.get(self._route("deployments")) or ()
            if deployment["JobVersion"] == job["Version"]
            and deployment["JobCreateIndex"] == job["CreateIndex"]
            and (deployment["Status"] != "failed" or deployment["ModifyIndex"] >= self._since_index)
        ]
        return max(own, key=lambda deployment: deployment["CreateIndex"], default=None)

    def _route(self, *rest: str) -> str:
        return route("job", self._job_id, *rest)
