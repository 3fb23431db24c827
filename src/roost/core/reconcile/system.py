"""System and sysbatch groups: one allocation on every node that can run it.

Each node is first *unavailable* (silent, draining or ineligible), *excluded* (by the group's rules)
or *open*; an open one *fits*, counting the room of what it runs now, or lacks capacity. Only then
are canaries and updates chosen, and only among those that fit. Both replace the old allocation.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, filterfalse
from operator import attrgetter

from roost.core.deployments import Targets, plan_rollout
from roost.core.disruption import Disruption
from roost.core.network.in_place import lacks_a_port
from roost.core.place.placer import Ask, Placer
from roost.core.reconcile.group import GroupReconciler
from roost.core.reconcile.intent import Stop, Vacancies
from roost.core.reconcile.outdated import same_tasks
from roost.core.reconcile.reading import Reading
from roost.core.slices import Sliced
from roost.core.versions import last_stable
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment, Rollout
from roost.model.job import ReschedulePolicy
from roost.model.reasons import Reason
from roost.model.registration import JobVersion
from roost.state.roster import Seat

# A system job has no reschedule block, yet a node should not go without it for good.
_RETRY_POLICY = ReschedulePolicy()


class SystemGroup(GroupReconciler):
    @cached_property
    def _on_node(self) -> dict[str, Allocation]:
        on_node = {a.node_id: a for a in self._current() if a.observed.status != "lost"}
        for cohort in self.reading.cohorts:
            on_node |= cohort
        return on_node

    @cached_property
    def _placers(self) -> dict[int, Placer]:
        return {}

    def _placer(self, version: JobVersion) -> Placer:
        """For questions only: nothing is placed with it."""
        if version.create_index not in self._placers:
            self._placers[version.create_index] = Placer(self._work, version, self.name)
        return self._placers[version.create_index]

    @cached_property
    def _open(self) -> dict[str, None]:
        return dict.fromkeys(self._placer(self._version).open_nodes() if self._group.count else ())

    @cached_property
    def _empty(self) -> list[str]:
        return list(filterfalse(self._on_node.__contains__, self._open))

    @cached_property
    def _stopping(self) -> dict[str, list[Allocation]]:
        stopping: dict[str, list[Allocation]] = {}
        for each in self._work.stopping[self._version.job, self.name]:
            stopping.setdefault(each.node_id, []).append(each)
        return stopping

    def _holds_seat(self, allocation: Allocation) -> bool:
        return self._on_node.get(allocation.node_id) is allocation

    def _fits(self, node_id: str) -> bool:
        old, leaving = self._on_node.get(node_id), list(self._stopping.get(node_id, ()))
        if old and old.live and self._staged.kind_for(old) != "start-first":
            leaving.append(old)
        return self._placer(self._version).fits(Ask(0, leaving, node_id))

    def _is_outdated(self, allocation: Allocation) -> bool:
        work, version = self._work, self._version
        if not allocation.live or allocation.job_index in self._release:
            return False
        return not same_tasks(work, allocation, version) or lacks_a_port(work, version, allocation)

    @property
    def is_dormant(self) -> bool:
        return not (self._open or self._on_node)

    def plan_rollout(self) -> Rollout | None:
        update = self._update
        watched = self._version.spec.type == "system" and self._group.count
        if not (watched and update and update.max_parallel):
            return None
        self._read_older()
        outdated = [a for a in self._current() if a.node_id in self._open and self._is_outdated(a)]
        canaries = 0
        if update.canary and outdated:
            # At least one, so that nodes which gain room later are not updated untried.
            # Guards against: the canary share counts nodes without room
            fitting = max(sum(self._fits(each.node_id) for each in outdated), 1)
            canaries = min(-(-update.canary * fitting // 100), update.max_parallel)
        return plan_rollout(update, 0, canaries)

    def targets(self, deployment: Deployment) -> Targets:
        self._follow(deployment)
        # A node that runs the old version counts even if the new will not fit; an empty one waits
        # outside the total until there is room.
        outside = {each for each in self._empty if self._held or not self._fits(each)}
        total = len(self._open) - len(outside)
        stuck = not total and any(map(self._is_outdated_or_older, self._current()))

        def seat_of(each: Allocation) -> str | None:
            counts = each.node_id in self._open and each.node_id not in outside
            return each.node_id if counts else None

        def read() -> Reading:
            reading = self._read()
            reading.read_seats(outside)
            return reading

        return self._targets(total, seat_of, stuck)._replace(read=read)

    def _strays(self, reading: Reading) -> Iterable[Seat]:
        return filterfalse(self._open.__contains__, chain(*reading.cohorts))

    def _is_outdated_or_older(self, allocation: Allocation) -> bool:
        return allocation.live and allocation.job_index not in self._release

    def _decide(self) -> Sliced[None]:
        self._placers.clear()  # Earlier groups may have taken room since.
        self.reading.read_seats(in_turn := self._next_in_turn(self._work.matrix.row_of.__getitem__))
        if not all(map(self._fits, in_turn)):  # Then others have their turn.
            self._read_older()
        outdated = []
        for allocation in (current := self._current()):
            if reason := self._reason_to_stop(allocation):
                self._intent.stops.append(Stop(allocation, reason))
            elif allocation.node_id not in self._open or allocation.observed.status == "unknown":
                self._leave(allocation)
            elif not allocation.live:
                self._succeed(allocation)
            elif self._is_outdated(allocation):
                outdated.append(allocation)
            elif not self._is_up_to_date(allocation):
                self._intent.in_place.append(allocation)
            else:
                self._intent.untouched += 1
        yield
        if outdated:
            self._replace(outdated, current)
        if not self._is_a_finished_launch:
            self._fill()
            self._intent.nowhere = self._group.count > 0 and self.is_dormant

    @property
    def _is_a_finished_launch(self) -> bool:
        """A periodic or dispatched run was for the nodes of its time."""
        registration = self._work.jobs[self._version.job]
        return bool(registration.parent and registration.dead_since_ns)

    def _reason_to_stop(self, allocation: Allocation) -> str:
        node = self._work.nodes.get(allocation.node_id)
        if node is None or allocation.observed.status == "lost":
            return "its node is gone"
        if node.status != "ready" and allocation.ended and allocation.desired != "run":
            return "its node is gone"
        if not self._group.count:
            return "the count was lowered"
        drain = node.drain
        if drain and drain.stage != "moving" and not drain.spec.ignore_system_jobs:
            return "its node is draining" if allocation.live else ""
        if not node.takes_work or node.id in self._open:
            return ""
        # A node that only the new version excludes runs on until that version has proved itself.
        own = self._work.versions[allocation.job_index]
        if self._status == "successful" or not self._placer(own).admits(node.id):
            return "the job's rules exclude its node"
        return ""

    def _leave(self, allocation: Allocation) -> None:
        node = self._work.nodes[allocation.node_id]
        if allocation.observed.status == "unknown":
            self._wait(f"Node {node.name} has not reported since it fell silent.", [allocation])
        elif node.takes_work:
            text = "The new version excludes this node, which is left alone until that succeeds."
            self._wait(text, [allocation])
        elif allocation.job_index not in self._release or allocation.observed.status == "failed":
            self._wait(f"Node {node.name} takes no work now; it catches up later.", [allocation])
        else:
            self._intent.untouched += 1

    def _reschedule_policy(self, failed: Allocation) -> ReschedulePolicy | None:
        return _RETRY_POLICY if self._version.spec.type == "system" else None

    def _replace(self, outdated: list[Allocation], current: list[Allocation]) -> None:
        targets = [a for a in current if a.node_id in self._open and self._holds_seat(a)]
        disruption = self._disruption(targets, "node_id")
        outdated = self._advance_staged(outdated, disruption)
        wanted = 0 if self._held else len(outdated)
        if self._in_trial and self._rollout and not self._awaited:
            on_trial = sum(each.canary and self._is_on_trial(each) for each in targets)
            wanted = self._rollout.desired_canaries - on_trial - self._staged.canaries
        later = []
        for each in self._in_node_order(outdated, disruption):
            if wanted <= 0 or not disruption.allows(each, self._update_limit):
                later.append(each)
                continue
            # One that does not fit is asked for too, so that it waits on what it lacks.
            fits = self._fits(each.node_id)
            # Guards against: system canaries are picked before feasibility
            if fits:
                wanted -= 1
                disruption.add(each)
            want = self._replacement(each, canary=self._in_trial)
            self._intent.wants.append(want._replace(hopeless=not fits))
        self._wait_for_turn(later, len(disruption))

    def _in_node_order(
        self, allocations: Iterable[Allocation], disruption: Disruption
    ) -> Iterator[Allocation]:
        row_of = self._work.matrix.row_of
        yield from sorted(allocations, key=lambda a: (disruption.costs(a), row_of[a.node_id]))

    def _fill(self) -> None:
        if self._awaited:
            if self._empty:
                self._wait_for_dependency((), self._empty)
            return
        version, empty = self._trusted_version() if self._held else self._version, self._empty
        if version is not self._version:
            empty = [n for n in self._placer(version).open_nodes() if n not in self._on_node]
        self._intent.vacancies = Vacancies(version.create_index, empty, per_node=True)
        if barred := list(filterfalse(set(empty).__contains__, self._empty)):
            text = f"Only the new version can run here. {self._hold_text()}"
            self._intent.waits.append(Reason(text, self.name, node_ids=tuple(barred)))

    def _trusted_version(self) -> JobVersion:
        """What a new node gets while the deployment is held: never an untried version."""
        work, current = self._work, self._version
        holders = (each for each, _ in self.reading.weighted() if not each.staged_for)
        in_use = [work.versions[each.job_index] for each in holders if self._is_outdated(each)]
        stable = last_stable(work, current.job)
        if stable and self.name in stable.hashes:
            return stable
        return max(in_use, key=attrgetter("number"), default=current)
