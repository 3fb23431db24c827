"""Reads a job's state again and again while it rolls out, through a restart of the server too."""

import time
from collections.abc import Iterator

from roost.cli.client import Client, NotFound, Unreachable, route
from roost.cli.command import Failure
from roost.cli.output import Json
from roost.cli.rollout.snapshot import Snapshot

_PATIENCE_S = 60
_RETRY_S = 0.25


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

    def __iter__(self) -> Iterator[Snapshot | Unreachable | None]:
        """At least twice a second: a snapshot, why there is none, or None if it is too early."""
        answered_s = time.monotonic()
        while True:
            try:
                snapshot = self._read()
            except Unreachable as error:
                if time.monotonic() - answered_s > _PATIENCE_S:
                    raise
                yield error
                time.sleep(_RETRY_S)
            else:
                answered_s = time.monotonic()
                yield snapshot
                # A job of thousands of allocations is costly to list, so list it less often.
                time.sleep(min(1, len(snapshot.allocations) / 2000) if snapshot else 0)

    def _read(self) -> Snapshot | None:
        if self._submitted is None:
            self._submitted = self._submitted_version()
        if self._evaluation["Status"] == "pending":
            self._evaluation, self._evaluation_index = self._client.get_after(
                route("evaluation", self._receipt["EvalID"]), self._evaluation_index
            )
            if self._evaluation["Status"] == "pending":
                return None
        allocations, self._allocations_index = self._client.get_after(
            self._route("allocations"), self._allocations_index
        )
        # The job comes before its deployment: a failure that reverts must not look superseded.
        job = self._job()
        deployment = self._deployment(self._submitted)
        evaluations = self._client.get(self._route("evaluations"))
        return Snapshot(
            self._submitted, self._evaluation, job, deployment, allocations or [], evaluations or []
        )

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
