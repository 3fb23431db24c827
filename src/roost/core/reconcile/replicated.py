"""Service and batch groups: `count` slots, each with one current allocation.

A slot is empty, or its allocation is live (up to date, older, outdated, or on a draining node),
unknown, vacated (stopped, evicted or lost), failed, or complete. Two allocations share a slot only
as a canary or a replacement beside the old one, or as a stand-in beside one that is unknown.
"""

from collections.abc import Hashable, Iterable
from functools import cached_property
from itertools import chain, count, filterfalse

from roost.core.allocations import gets_stand_in, lost_at_ns
from roost.core.deployments import Targets, plan_rollout
from roost.core.disruption import Disruption
from roost.core.reconcile.group import GroupReconciler
from roost.core.reconcile.intent import Stop, Vacancies, Want
from roost.core.reconcile.moves import Moves
from roost.core.reconcile.outdated import find_outdated
from roost.core.reconcile.reading import Reading
from roost.core.reconcile.survivor import standing
from roost.core.slices import Sliced
from roost.core.versions import last_stable
from roost.core.volume_moves.drains import awaited_volume
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment, Rollout
from roost.model.duration import format_roughly
from roost.model.reasons import Reason
from roost.state.roster import Seat

Seats = dict[int, Allocation]


class ReplicatedGroup(GroupReconciler):
    def _outdated(self, current: list[Allocation]) -> set[str]:
        # Abandoned canaries are about to go, and say nothing of what the slots run.
        total = self._group.count
        seated = [a for a in current if not a.canary and a.slot < total]
        return find_outdated(self._work, self._version, self.name, seated)

    @cached_property
    def _canaries_replace(self) -> bool:
        """A slot's own volume has one writer, so there a canary cannot stand beside the old."""
        return self._group.owns_a_volume

    def plan_rollout(self) -> Rollout | None:
        update, total = self._update, self._group.count
        if self._version.spec.type != "service" or not (update and update.max_parallel and total):
            return None
        canaries = 0
        if update.canary:
            self._read_older()
            outdated = len(self._outdated(self._current()))
            canaries = update.canary if outdated else 0
            if self._canaries_replace:
                canaries = min(canaries, outdated)
        return plan_rollout(update, total, canaries)

    def targets(self, deployment: Deployment) -> Targets:
        total = self._group.count

        def seat_of(each: Allocation) -> Hashable | None:
            if each.canary:
                return each.slot, "canary"
            return each.slot if each.slot < total else None

        return self._targets(total, seat_of)

    def _strays(self, reading: Reading) -> Iterable[Seat]:
        return range(self._group.count, reading.slots_end)

    def _read_what_may_change(self) -> list[Allocation]:
        reading = self.reading
        if any(each.is_leaving for each, _ in reading.weighted()):
            reading.read_all()  # A move counts slots that have settled since.
        if reading.cohorts:
            disturbed = self._work.disturbed(self._version.job)
            reading.read_seats(each.slot for each in disturbed if each.group == self.name)
            reading.read_seats(self._next_in_turn())
        return self._current()

    def _decide(self) -> Sliced[None]:
        current = self._read_what_may_change()
        slots, canaries = self._seat(current)
        to_replace = self._outdated(current)
        yield
        nodes, index = self._work.nodes.rows, self._version.create_index
        outdated, draining = [], []
        for allocation in chain(slots.values(), canaries.values()):
            if not allocation.live:
                self._succeed(allocation)
            elif allocation.observed.status == "unknown":
                self._stand_in(allocation)
            elif nodes[allocation.node_id].drain:
                draining.append(allocation)
            elif allocation.job_index == index or self._is_up_to_date(allocation):
                self._intent.untouched += 1
            elif allocation.id in to_replace:
                outdated.append(allocation)
            else:
                self._intent.in_place.append(allocation)
        yield
        if self._canaries_replace:
            slots = canaries | slots
        moving = [each for each in slots.values() if each.move and each.is_leaving]
        if draining or outdated or moving or self._in_trial:
            disruption = self._disruption(slots.values())
            yield
            self._drain(draining, disruption)
            outdated = self._advance_staged(outdated, disruption)
            outdated = self._add_canaries(outdated, slots, canaries, disruption)
            self._replace(outdated, disruption)
            if moving:
                self._move(moving, disruption)
        self._fill(slots)

    def _seat(self, current: list[Allocation]) -> tuple[Seats, Seats]:
        """Each slot's allocation, and its canary. Those left without a seat are stopped."""
        slots: Seats = {}
        canaries: Seats = {}
        stops, total = self._intent.stops, self._group.count
        for each in current:
            seats = canaries if each.canary else slots
            if each.canary and not self._is_on_trial(each):
                stops.append(Stop(each, "its deployment ended before it was promoted"))
            elif each.slot >= total and not each.canary:
                stops.append(Stop(each, "the count was lowered"))
            else:
                rival = seats.get(each.slot)
                seats[each.slot] = self._contest(rival, each) if rival else each
        return slots, canaries

    def _contest(self, *rivals: Allocation) -> Allocation:
        present = [each for each in rivals if each.observed.status != "unknown" or not each.live]
        if len(present) < 2:  # One that is unknown gets its say when its node returns.
            self._intent.untouched += 1
            return present[0] if present else rivals[-1]
        loser, winner = sorted(present, key=lambda a: standing(a, self._group, self._may_finish))
        self._intent.stops.append(Stop(loser, f"{winner.id[:8]} has taken its place"))
        return winner

    def _stand_in(self, unknown: Allocation) -> None:
        group, node = self._work.group_of(unknown), self._work.nodes[unknown.node_id]
        lost_ns = lost_at_ns(group, unknown.observed.unknown_since_ns)
        if node.status == "ready":
            self._wait(f"Node {node.name} is back, and has yet to report.", [unknown])
        elif gets_stand_in(group):
            self._intent.wants.append(self._successor(unknown)._replace(kind="stand-in"))
        elif lost_ns is None:
            self._wait(
                f"Node {node.name} is silent. With replace = false there is no second copy until "
                f"it returns or is purged, or until `roost alloc stop {unknown.id[:8]}`.",
                [unknown],
            )
        else:
            left = format_roughly(lost_ns - self._work.now_ns)
            text = f"Node {node.name} is silent. It has {left} to return before it counts as lost."
            self._wait(text, [unknown])

    def _drain(self, draining: list[Allocation], disruption: Disruption) -> None:
        nodes, migrate = self._work.nodes, self._group.migrate
        now, patient = [], []
        for each in draining:
            drain = nodes[each.node_id].drain
            beside = each.canary and not self._canaries_replace
            if each.volumes and (text := awaited_volume(self._work, each)):
                self._wait(text, [each])
            elif beside or (drain and drain.stage == "forced"):
                now.append(each)
                if not beside:
                    disruption.add(each)
            else:
                patient.append(each)
        if migrate is None or self._version.spec.type != "service":
            for each in patient:
                drain = nodes[each.node_id].drain
                left_ns = drain.force_ns - self._work.now_ns if drain and drain.force_ns else 0
                within = f" within {format_roughly(left_ns)}" if left_ns else ""
                self._wait(f"Node {each.node_name} is draining; it may finish{within}.", [each])
        else:
            in_turn, later = disruption.split(patient, migrate.max_parallel)
            now += in_turn
            turn = f"max_parallel is {migrate.max_parallel}, with {len(disruption)} out of service"
            for each in later:
                text = f"Node {each.node_name} is draining. It is waiting its turn to move: {turn}."
                self._wait(text, [each])
        self._intent.drains += now

    def _add_canaries(
        self, outdated: list[Allocation], slots: Seats, canaries: Seats, disruption: Disruption
    ) -> list[Allocation]:
        """Returns the outdated allocations that no canary replaces."""
        if not (self._in_trial and self._rollout) or self._awaited:
            return outdated
        index, missing = self._version.create_index, self._rollout.desired_canaries - len(canaries)
        if self._canaries_replace:
            missing = max(missing - self._staged.canaries, 0)
            empty = self._empty(slots)[:missing]
            neediest = sorted(outdated, key=disruption.costs)[: max(missing - len(empty), 0)]
            chosen, _ = disruption.split(neediest, self._update_limit)
            self._intent.wants += [Want(slot, index, canary=True) for slot in empty]
            self._intent.wants += [self._replacement(each, canary=True) for each in chosen]
            return [each for each in outdated if each not in chosen]
        taken = set(canaries)
        # In the slots that are to be replaced, so that a promotion does part of the work.
        for slot in chain((each.slot for each in outdated), count()):
            if len(taken) >= self._rollout.desired_canaries:
                break
            if slot not in taken:
                taken.add(slot)
                self._intent.wants.append(Want(slot, index, canary=True))
        return outdated

    def _replace(self, outdated: list[Allocation], disruption: Disruption) -> None:
        now, later = (
            ([], outdated) if self._held else disruption.split(outdated, self._update_limit)
        )
        self._intent.wants += map(self._replacement, now)
        self._wait_for_turn(later, len(disruption))

    def _move(self, moving: list[Allocation], disruption: Disruption) -> None:
        moves = Moves(self._work, self._version, self._group, self._intent, self._staged)
        for replica, move in moves.decide(moving, disruption):
            want = self._successor(replica)._replace(kind="rebalance", staging="start-first")
            self._intent.wants.append(want._replace(node_id=move.node_id))
            self._intent.untouched -= 1

    def _empty(self, slots: Seats) -> list[int]:
        taken, total = (slots, *self.reading.cohorts), self._group.count
        if (held := sum(map(len, taken))) >= total:
            return []
        if not slots and held == self.reading.slots_end:
            return list(range(held, total))
        empty: Iterable[int] = range(total)
        for each in taken:
            empty = filterfalse(each.__contains__, empty)
        return list(empty)

    def _fill(self, slots: Seats) -> None:
        if not (empty := self._empty(slots)):
            return
        version = self._version
        if self._awaited:
            self._wait_for_dependency(empty)
            return
        if self._status == "failed":
            # A failed version spreads no further, if there is one that is known to work.
            stable = last_stable(self._work, version.job)
            known_good = stable.hashes.get(self.name) if stable else None
            if stable and known_good and known_good != version.hashes[self.name]:
                version = stable
        elif self._held:
            text = f"Not placed yet. {self._hold_text()}"
            self._intent.waits.append(Reason(text, self.name, tuple(empty)))
            return
        self._intent.vacancies = Vacancies(version.create_index, empty)
