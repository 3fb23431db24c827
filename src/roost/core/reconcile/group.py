"""What all kinds of group have in common: their deployment's hold on them, and succession.

While its deployment is unpromoted, paused or failed, or a dependency is unmet, a group is *held*:
it replaces nothing, and an allocation that goes is followed by another of the same version.

A pass reads only the allocations that it might act on. It counts the others by cohort: those that
are as they should be, and those whose turn in an update is yet to come.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from heapq import nsmallest
from itertools import chain
from operator import attrgetter

from roost.core import dependencies
from roost.core.deployments import SeatOf, Targets
from roost.core.disruption import Disruption
from roost.core.reconcile.intent import Handover, Intent, Want
from roost.core.reconcile.outdated import same_tasks
from roost.core.reconcile.reading import Reading, sample_of
from roost.core.reconcile.reschedule import GiveUp, Retry, next_attempt, remember
from roost.core.reconcile.staged_replacement import StagedReplacements, is_prepared
from roost.core.slices import Sliced
from roost.core.versions import is_part_of
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment, Rollout
from roost.model.duration import format_roughly
from roost.model.hints import suggested
from roost.model.job import Group, ReschedulePolicy
from roost.model.reasons import Reason
from roost.model.registration import JobVersion
from roost.model.stack import terms_of
from roost.model.task_state import count_failures
from roost.state.roster import Seat

_slot = attrgetter("slot")


class GroupReconciler(ABC):
    def __init__(self, work: Workspace, version: JobVersion, group: Group, whole: bool) -> None:
        self.name = group.name
        self._work = work
        self._version = version
        self._group = group
        self._whole = whole
        self._update = version.update_of(group)
        self._release = work.versions_of_release(version)
        self._awaited = dependencies.awaited(work, version, group)
        self._may_finish = group.may_finish or version.spec.type in ("batch", "sysbatch")
        self._intent = Intent(group.name)
        self._deployment: Deployment | None = None
        self._rollout: Rollout | None = None
        self.reading = self._read()
        self.reading.read_cohorts(lambda a: not (self._is_at_rest(a) or self._awaits_its_turn(a)))
        staged = [each for each in self.reading.in_order() if each.staged_for]
        self._staged = StagedReplacements(work, version, group, staged)

    @abstractmethod
    def plan_rollout(self) -> Rollout | None:
        """The group's part in a deployment that starts now, if it has one."""

    @abstractmethod
    def targets(self, deployment: Deployment) -> Targets: ...

    @abstractmethod
    def _strays(self, reading: Reading) -> Iterable[Seat]:
        """The seats in its cohorts, and perhaps others, that the group should not have."""

    @abstractmethod
    def _decide(self) -> Sliced[None]: ...

    @property
    def is_dormant(self) -> bool:
        """It runs nowhere and no node admits it, so there is nothing yet to deploy."""
        return False

    def reconcile(self, deployment: Deployment | None) -> Sliced[Intent]:
        self._follow(deployment)
        yield from self._decide()
        self._intent.untouched += sum(map(len, self.reading.cohorts))
        self._intent.stops += self._staged.left_over()
        self._intent.in_place += [a for a in self._staged.kept if not self._is_up_to_date(a)]
        return self._intent

    def has_promoted_canaries(self) -> bool:
        """Whether a promotion has made this reading of the group stale."""
        rows = self._work.allocations
        return any(a.canary and not rows[a.id].canary for a, _ in self.reading.weighted())

    def _read(self) -> Reading:
        reading = Reading(self._work, self._version.job, self.name, self._whole)
        reading.read_seats(self._strays(reading))
        return reading

    def _current(self) -> list[Allocation]:
        """Of those that are read, the ones that hold a seat or vie for it."""
        return [each for each in self.reading.in_order() if not each.staged_for]

    def _is_at_rest(self, sample: Allocation) -> bool:
        return sample.job_index in self._release and (sample.live or self._may_finish)

    def _awaits_its_turn(self, sample: Allocation) -> bool:
        """It is to be replaced, and that will take its seat out of service."""
        return sample.serves and not same_tasks(self._work, sample, self._version)

    def _read_older(self) -> None:
        self.reading.read_cohorts(self._awaits_its_turn)

    def _next_in_turn(self, order: Callable[[Seat], int] | None = None) -> list[Seat]:
        """The first seats that await their turn, as many as this pass could act on."""
        cohorts = [each for each in self.reading.cohorts if self._awaits_its_turn(sample_of(each))]
        room = self._rollout.desired_canaries if self._in_trial and self._rollout else 0
        if not self._held:
            limit = self._update_limit
            room = sum(map(len, cohorts)) if limit is None else limit - self._unread_out()
        return nsmallest(room, chain(*cohorts), key=order) if cohorts and room > 0 else []

    def _unread_out(self) -> int:
        return sum(size for each, size in self.reading.samples() if each.live and not each.serves)

    def _follow(self, deployment: Deployment | None) -> None:
        self._rollout = deployment.groups.get(self.name) if deployment else None
        self._deployment = deployment if self._rollout else None

    @property
    def _status(self) -> str:
        return self._deployment.status if self._deployment else "successful"

    @property
    def _in_trial(self) -> bool:
        return self._status == "running" and bool(self._rollout and self._rollout.unpromoted)

    @property
    def _held(self) -> bool:
        return self._in_trial or self._halted

    @property
    def _halted(self) -> bool:
        """Held so that not even a canary may start."""
        # Guards against: a paused deployment goes on
        return bool(self._awaited) or self._status in ("paused", "failed")

    @property
    def _update_limit(self) -> int | None:
        return self._update.max_parallel if self._rollout and self._update else None

    def _wait(self, text: str, allocations: Sequence[Allocation]) -> None:
        """Leave these as they are, and say why."""
        self._intent.untouched += len(allocations)
        if not allocations:
            return
        if self._version.spec.on_every_node:
            reason = Reason(text, self.name, node_ids=tuple(a.node_id for a in allocations))
        else:
            reason = Reason(text, self.name, tuple(map(_slot, allocations)))
        self._intent.waits.append(reason)

    def _hold_text(self) -> str:
        deployment = self._deployment.id[:8] if self._deployment else ""
        if self._status == "paused":
            return f"Deployment {deployment} is paused; resuming it lets the update go on."
        if self._status == "failed":
            return f"Deployment {deployment} has failed; a new version or a revert starts another."
        if self._awaited:
            return self._awaited
        if self._rollout and self._rollout.auto_promote:
            return f"The update goes on once the canaries of deployment {deployment} are healthy."
        return f"The update goes on once an operator promotes deployment {deployment}."

    def _wait_for_dependency(self, slots: Iterable[int], node_ids: Iterable[str] = ()) -> None:
        self._intent.held_up = True
        where = ((), tuple(node_ids)) if self._version.spec.on_every_node else (tuple(slots), ())
        self._intent.waits.append(Reason(self._awaited, self.name, *where))

    def _wait_for_turn(self, outdated: Sequence[Allocation], out_of_service: int) -> None:
        turn = (
            f"The update waits its turn: max_parallel is {self._update_limit}, "
            f"with {out_of_service} out of service."
        )
        self._wait(f"On an older version. {self._hold_text() if self._held else turn}", outdated)

    def _targets(self, total: int, seat_of: SeatOf, stuck: bool = False) -> Targets:
        return Targets(total, seat_of, self._read, stuck, self._may_finish, bool(self._awaited))

    def _disruption(self, seated: Iterable[Allocation], seat: str = "slot") -> Disruption:
        expected = (each for each in seated if not each.finished) if self._may_finish else seated
        return Disruption(expected, attrgetter(seat), self._unread_out())

    def _replacement(self, old: Allocation, canary: bool = False) -> Want:
        node_id = old.node_id if self._version.spec.on_every_node else ""
        want = Want(old.slot, self._version.create_index, "destructive", old, node_id=node_id)
        return want._replace(canary=canary, staging=self._staged.kind_for(old))

    def _advance_staged(
        self, outdated: list[Allocation], disruption: Disruption
    ) -> list[Allocation]:
        """Go on with those that have a replacement, and return the others.

        Each one takes up one of max_parallel from the start. Even so a handover asks again,
        since other slots may have failed meanwhile.
        """
        if not self._staged.all:
            return outdated
        others, unfinished = [], []
        for old in outdated:
            replacement = self._staged.of(old)
            if replacement is None or self._is_called_off(replacement):
                others.append(old)
                continue
            self._staged.keep(replacement)
            if self._may_take_over(old, replacement, disruption):
                self._intent.handovers.append(Handover(old, replacement))
            else:
                unfinished.append((old, replacement))
        for old, replacement in unfinished:
            disruption.add(old)
            if is_prepared(replacement, self._may_finish):
                self._wait_for_turn([old], len(disruption) - 1)
            elif replacement.ended:
                self._stage_again(old, replacement)
        return others

    def _is_called_off(self, replacement: Allocation) -> bool:
        """A stack's container may be slow at its first start, and only a rollback ends that."""
        is_spared = self._version.spec.in_stack and replacement.has_started
        return replacement.live and self._status == "failed" and not is_spared

    def _may_take_over(self, old: Allocation, replacement: Allocation, out: Disruption) -> bool:
        if self._halted or not is_prepared(replacement, self._may_finish):
            return False
        return not replacement.fetches_first or bool(out.split([old], self._update_limit)[0])

    def _stage_again(self, old: Allocation, failed: Allocation) -> None:
        if self._halted:
            self._wait(f"{self._failure_summary(failed)} The old version runs on.", [old])
            return
        want = self._replacement(old, failed.canary)
        self._reschedule(failed, want._replace(avoid=failed.node_id, failed_attempt=failed))

    def _successor(self, previous: Allocation) -> Want:
        work, version = self._work, self._version
        if self._held and not same_tasks(work, previous, version):
            version = work.versions[previous.job_index]
        unchanged = same_tasks(work, previous, version)
        # Tasks that only ever exited cleanly say nothing against their node.
        observed = previous.observed
        crashed = observed.status == "failed" and count_failures(observed.tasks) > 0
        return Want(
            previous.slot,
            version.create_index,
            previous=previous,
            # Guards against: a canary's successor is no canary
            canary=previous.canary and version is self._version and self._is_on_trial(previous),
            reschedules=previous.reschedules if unchanged else (),
            avoid=previous.node_id if unchanged and crashed else "",
            node_id=previous.node_id if version.spec.on_every_node else "",
        )

    def _is_on_trial(self, canary: Allocation) -> bool:
        deployment = self._deployment
        return bool(deployment and deployment.active and canary.deployment_id == deployment.id)

    def _succeed(self, previous: Allocation) -> None:
        """Decide what follows an allocation that was stopped, was lost, or has ended."""
        want = self._successor(previous)
        if (safe_ns := self._surely_stopped_ns(previous)) > self._work.now_ns:
            self._intent.retries_ns.append(safe_ns)
            self._wait(
                f"Lost with node {previous.node_name}. Its successor is placed in "
                f"{format_roughly(safe_ns - self._work.now_ns)}, when stop_on_client_after has "
                "stopped it there.",
                [previous],
            )
        elif previous.volumes and (target := self._moving_to(previous)):
            self._wait(f"It starts on {target} once the rest of its volume is there.", [previous])
        elif (replacement := self._staged.of(previous)) and replacement.live and not self._halted:
            self._staged.keep(replacement)
            self._intent.handovers.append(Handover(previous, replacement))
        elif previous.desired != "run" or self._is_new_to(previous, want):
            self._intent.wants.append(want._replace(kind="migrate") if previous.drained else want)
        elif previous.finished and self._may_finish:
            if self._awaited and previous.job_index not in self._release:
                self._wait_for_dependency([previous.slot], [previous.node_id])
            self._intent.untouched += 1
        else:
            self._reschedule(previous, want)

    def _moving_to(self, previous: Allocation) -> str:
        """Even one that could start on a namesake of its volume waits for the move."""
        work = self._work
        moves = filter(None, (work.move_of(each.volume_id) for each in previous.volumes))
        paused = (each for each in moves if each.is_paused and previous.job in each.jobs)
        return next((work.node_name(each.to_node_id) for each in paused), "")

    def _is_new_to(self, ended: Allocation, want: Want) -> bool:
        """A change of counts reruns nothing that has finished, but retries what had failed."""
        if want.job_index not in self._release or ended.job_index not in self._release:
            return ended.job_index != want.job_index
        return not (ended.finished and self._may_finish) and ended.modify_index < want.job_index

    def _is_up_to_date(self, allocation: Allocation) -> bool:
        """A change of counts has only canaries, and those found unhealthy, judged anew."""
        if allocation.job_index == self._version.create_index:
            return True
        if allocation.job_index not in self._release or allocation.canary:
            return False
        return allocation.health.verdict is not False or self._is_in_deployment(allocation)

    def _is_in_deployment(self, allocation: Allocation) -> bool:
        deployment = self._deployment
        return deployment is not None and is_part_of(self._work, allocation, deployment)

    def _surely_stopped_ns(self, previous: Allocation) -> int:
        """A node that is cut off stops some tasks by itself, and their successors await that."""
        observed = previous.observed
        if observed.status != "lost" or observed.gone:
            return 0
        group = self._work.group_of(previous)
        if not (group.disconnect and group.disconnect.stop_on_client_after_ns):
            return 0
        silent_since_ns = observed.unknown_since_ns or observed.ended_ns
        slowest_ns = max(task.kill_timeout_ns for task in group.tasks)
        return silent_since_ns + group.disconnect.stop_on_client_after_ns + slowest_ns

    def _reschedule_policy(self, failed: Allocation) -> ReschedulePolicy | None:
        return self._work.group_of(failed).reschedule

    def _reschedule(self, failed: Allocation, want: Want) -> None:
        now_ns, policy = self._work.now_ns, self._reschedule_policy(failed)
        ours = self._is_in_deployment(failed)
        verdict: Retry | GiveUp
        if failed.forced:
            verdict = Retry(now_ns, 0)
        elif ours and self._status == "failed" and not failed.health.has_served:
            verdict = GiveUp("it never became healthy, and its deployment has failed")
        else:
            verdict = next_attempt(policy, failed)

        if isinstance(verdict, Retry) and verdict.at_ns <= now_ns:
            history = remember(policy, failed, now_ns, verdict.delay_ns)
            reason = "it failed and was rescheduled"
            want = want._replace(kind="reschedule", reason=reason, reschedules=history)
            self._intent.wants.append(want)
            return
        if isinstance(verdict, Retry):
            self._intent.retries_ns.append(verdict.at_ns)
            due = f"The next attempt is due in {format_roughly(verdict.at_ns - now_ns)}."
        else:
            spec = self._version.spec
            retry = suggested("job eval --force-reschedule", spec.namespace, spec.id)
            due = (
                f"It is not tried again: {verdict.reason}. "
                f"A new version would try it, and so would `{retry}`."
            )
        self._wait(f"{self._failure_summary(failed)} {due}", [failed])

    def _failure_summary(self, failed: Allocation) -> str:
        noun = terms_of(self._version.spec.meta).allocation.capitalize()
        return f"{noun} {failed.id[:8]} failed on {failed.node_name}{failed.failure_summary}."
