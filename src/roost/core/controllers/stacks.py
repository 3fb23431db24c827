"""Carries out a stack's removal or prune, and deletes the files that its jobs no longer read.

The jobs' claims stay, so that each replica of a later deploy finds its data.
"""

from collections.abc import Iterable, Iterator, Sequence

from roost.core import evaluations
from roost.core.commands import jobs, networks, variables, volumes
from roost.core.controllers.base import Changes, SimpleController
from roost.core.stacks.apply import noting_refusal, volumes_by_source
from roost.core.stacks.removal import RELEASE_PATIENCE_NS, free_to_stop, unended
from roost.core.stacks.revisions import files_of, networks_of, reads
from roost.model.allocation import Allocation
from roost.model.commands import DeleteNetwork, DeleteVariable, DeleteVolume, StopJob
from roost.model.registration import JobVersion, job_key
from roost.model.stack import STACK_META
from roost.model.stack_records import Stack, stack_key
from roost.model.variable import STACK_RECORDS


class Stacks(SimpleController):
    name = "stacks"

    def keys(self) -> Iterable[str]:
        return [each.key for each in self.work.stacks]

    def woken_by(self, changes: Changes) -> Iterator[str]:
        work = self.work
        yield from (each.key for each in changes.rows(work.stacks))
        for old, new in changes[work.versions]:
            if old and not new and STACK_META in old.spec.meta:
                yield stack_key(old.spec.namespace, old.spec.meta[STACK_META])
        progress = (
            changes[work.jobs],
            changes[work.allocations],
            changes[work.deployments],
            changes[work.leases],
        )
        if (waiting := work.stacks_tearing_down[True]) and any(progress):
            yield from (each.key for each in waiting)

    def settle(self, key: str) -> int | None:
        work = self.work
        stack = work.stacks.get(key)
        if stack is None:
            return None
        self._delete_unused_files(stack)
        versions = work.stack_versions(stack.namespace, stack.name)
        if stack.state == "removing":
            return self._remove(stack, versions)
        if stack.pruned_jobs:
            self._prune_jobs(stack, versions)
        elif stack.pruned_networks:
            self._prune_networks(stack, versions)
        return None

    def _remove(self, stack: Stack, versions: Sequence[JobVersion]) -> int | None:
        work = self.work
        if not self._stop_in_order(versions):
            return None
        if (patience_ns := self._release_deadline_ns(stack)) > work.now_ns:
            return patience_ns
        for version in versions:
            self._stop(version.job, purge=True, keep_claims=True)
        self._delete_unused_files(stack)
        for revision in work.stack_history(stack.key):
            work.delete(work.stack_revisions, revision)
        kept: list[str] = []
        self._delete_networks(stack, stack.networks, kept)
        if stack.deletes_volumes:
            self._delete_volumes(stack, kept)
        left = tuple(self._existing(stack, stack.networks))
        if left or self._volume_ids(stack):
            fields = {"networks": left, "deletes_volumes": False, "kept": tuple(kept)}
            work.update(work.stacks, stack, state="removed", pruned_jobs=(), **fields)
        else:
            variables.delete(work, DeleteVariable(stack.namespace, STACK_RECORDS + stack.name))
            work.delete(work.stacks, stack)
        return None

    def _prune_jobs(self, stack: Stack, versions: Sequence[JobVersion]) -> None:
        pruned = [each for each in versions if each.spec.id in stack.pruned_jobs]
        if not self._stop_in_order(pruned):
            return
        self.work.update(self.work.stacks, stack, pruned_jobs=())
        for version in versions:
            if version in pruned:
                self._stop(version.job, purge=True, keep_claims=True)
            else:  # It was held until now.
                evaluations.request(self.work, version, "job-register")

    def _prune_networks(self, stack: Stack, versions: Sequence[JobVersion]) -> None:
        """Only after the rollouts: one that fails may bring back a version that needs them."""
        work, own = self.work, {job_key(stack.namespace, each) for each in stack.job_ids}
        if any(each.active for v in versions for each in work.deployments_of_job[v.job]):
            return
        needed = networks_of(each.spec for each in versions)
        waiting = tuple(
            name
            for name in self._existing(stack, stack.pruned_networks)
            if name in needed or own & networks.holders(work, work.networks[name])
        )
        kept = list(stack.kept)
        self._delete_networks(stack, sorted({*stack.pruned_networks} - {*waiting}), kept)
        left = tuple(self._existing(stack, stack.networks))
        work.update(work.stacks, stack, networks=left, pruned_networks=waiting, kept=tuple(kept))

    def _stop_in_order(self, versions: Sequence[JobVersion]) -> bool:
        """Stop those that no other still needs. Returns whether all have ended."""
        left = unended(self.work, versions)
        for version in free_to_stop(left):
            if not version.spec.stop:
                self._stop(version.job)
        return not left

    def _stop(self, job: str, purge: bool = False, keep_claims: bool = False) -> None:
        savepoint = self.work.begin()  # A new version needs an index of its own.
        jobs.stop(self.work, StopJob(job, purge=purge, keep_claims=keep_claims))
        self.work.end(savepoint)

    def _release_deadline_ns(self, stack: Stack) -> int:
        def holds_an_address(allocation: Allocation) -> bool:
            return any(each.state == "held" for each in work.leases_of_holder[allocation.id])

        work, keys = self.work, (job_key(stack.namespace, each) for each in stack.job_ids)
        ended = (a for job in keys for a in (*work.relevant[job], *work.past[job]) if a.ended)
        times = (
            each.observed.ended_ns + RELEASE_PATIENCE_NS for each in filter(holds_an_address, ended)
        )
        return max(times, default=0)

    def _delete_unused_files(self, stack: Stack) -> None:
        """Any version that is kept may run again."""
        work = self.work
        for job_id in stack.job_ids:
            specs = [each.spec for each in work.history(job_key(stack.namespace, job_id))]
            # Someone may have run a job of their own under a name that the stack once had.
            if not specs or specs[0].meta.get(STACK_META) == stack.name:
                for file in files_of(work, stack.namespace, job_id):
                    if not reads(specs, file):
                        work.delete(work.variables, file)

    def _existing(self, stack: Stack, names: Iterable[str]) -> list[str]:
        found = filter(None, map(self.work.networks.get, names))
        return [each.name for each in found if each.namespace == stack.namespace]

    def _delete_networks(self, stack: Stack, names: Iterable[str], kept: list[str]) -> None:
        for name in self._existing(stack, names):
            with noting_refusal(self.work, kept):
                networks.delete(self.work, DeleteNetwork(name))

    def _delete_volumes(self, stack: Stack, kept: list[str]) -> None:
        for job in (job_key(stack.namespace, each) for each in stack.job_ids):
            if not self.work.jobs.get(job):
                self._stop(job, purge=True)  # With it go its claims.
        for volume_id in self._volume_ids(stack):
            with noting_refusal(self.work, kept):
                volumes.delete(self.work, DeleteVolume(volume_id))

    def _volume_ids(self, stack: Stack) -> list[str]:
        found = volumes_by_source(self.work, stack.namespace)
        return [v.id for source, v in found if source in stack.volumes and v.origin != "configured"]
