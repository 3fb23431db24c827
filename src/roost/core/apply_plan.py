"""Turns what should change into rows, finding a node for each new allocation.

An allocation gets its node, ports and claims together or not at all, and the ones that it replaces
or evicts are stopped only if it does. So a version that fits nowhere takes nothing down.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec.structs import replace

from roost.core import allocations, disks
from roost.core.agenda import earliest
from roost.core.evaluations import Account
from roost.core.network.in_place import updated_networking
from roost.core.place.candidates import seated
from roost.core.place.placer import Ask, Placer, Spot
from roost.core.place.room import Room
from roost.core.place.volumes import claim_volumes
from roost.core.reconcile.intent import NO_VACANCIES, Intent, Stop, Vacancies, Want
from roost.core.slices import Sliced
from roost.core.volumes import moved_to, were_given_up
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.deployment import Deployment
from roost.model.evaluation import GroupChanges
from roost.model.health import RECHECKING, UNJUDGED
from roost.model.job import Group
from roost.model.network import Attachment, service_key
from roost.model.reasons import Reason
from roost.model.registration import JobVersion
from roost.model.shortfall import Shortfall
from roost.state.roster import Seat

_INHERITED_DISKS = 4
_SUCCESSOR_WORK = 6  # It borrows room and stops another: 250 µs, so 1,000 make a long step.
_COPIES_PER_SLICE = 250


class _Placing:
    """One version's new allocations in one group."""

    def __init__(self, work: Workspace, version: JobVersion, name: str, deployment_id: str) -> None:
        self.version = version
        self.placer = Placer(work, version, name)
        self.deployment_id = deployment_id
        self.seat_of = attrgetter("node_id" if version.spec.on_every_node else "slot")
        self.stopping: dict[Seat, list[Allocation]] = {}
        for each in work.stopping[version.job, name]:
            self.stopping.setdefault(self.seat_of(each), []).append(each)
        self.unplaced: list[Ask] = []
        self.untried: Sequence[int] = ()  # Empty slots that would be refused as the last one was.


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
        self.waits: list[Reason] = []
        self.retry_ns: int | None = None
        self.refusals = 0
        self.held_up = False
        self._rooms: list[Room | None] = []  # For each refusal; None if it may not be for room.
        self._work = work
        self._account = account
        self._version = version
        self._deployment = deployment
        self._budget = self._whole_budget = budget
        self._cut_short = self._stirred = False

    @property
    def finished(self) -> bool:
        """Only filling empty slots is sure to leave nothing more to do.

        After a stop, another allocation's turn may have come, or a node may suit one that was
        refused earlier on.
        """
        acted = self._budget < self._whole_budget
        per_node = self._version is not None and self._version.spec.on_every_node
        unsettled = self._stirred or per_node or bool(self.shortfalls)
        return not self._cut_short and not (acted and unsettled)

    @property
    def awaited_room(self) -> Room | None:
        """Set if no release is of any use to the job until this much is free."""
        return self._rooms[0] if len(self._rooms) == len(self.shortfalls) == 1 else None

    def retire_group(self, name: str, current: list[Allocation], reason: str) -> Sliced[None]:
        return self.apply(Intent(name, stops=[Stop(each, reason) for each in current]))

    def apply(self, intent: Intent) -> Sliced[None]:
        work = self._work
        self.changes[intent.group] = intent.summary()
        self.waits += intent.waits
        self._stirred |= bool(intent.stops or intent.drains or intent.in_place or intent.handovers)
        self.held_up |= intent.held_up
        self.retry_ns = earliest(self.retry_ns, intent.retry_ns)
        for allocation, reason in intent.drops:
            self._drop_move(allocation, reason)
            yield
        for allocation, reason in intent.stops:
            if self._spend():
                allocations.stop(work, allocation, reason, current=False)
                yield
        for allocation in intent.drains:
            if self._spend():
                # Guards against: a drain forgets a claim
                allocations.stop(work, allocation, "its node is draining", drained=True)
                yield
        for old, replacement, reason in intent.handovers:
            if self._spend():
                allocations.stop(work, old, reason, current=False, next_id=replacement.id)
                work.update(work.allocations, replacement, staged_for="")
                yield
        for allocation in intent.in_place:
            if self._spend():
                self._update_in_place(allocation)
                yield
        runs = [(i, list(wants)) for i, wants in groupby(intent.wants, attrgetter("job_index"))]
        vacancies = intent.vacancies
        if vacancies.seats and not (runs and runs[-1][0] == vacancies.job_index):
            runs.append((vacancies.job_index, []))
        for number, (index, wants) in enumerate(runs, 1):
            empty = vacancies if number == len(runs) else NO_VACANCIES
            yield from self._place(work.versions[index], intent.group, wants, empty)
        if intent.nowhere and self._version and intent.group not in self.shortfalls:
            shortfall = Placer(work, self._version, intent.group).explain()
            self.shortfalls[intent.group] = shortfall
            self.waits.append(Reason(shortfall.sentences, intent.group))

    def _may_go_on(self) -> bool:
        self._cut_short |= self._budget <= 0
        return not self._cut_short

    def _spend(self) -> bool:
        self._budget -= self._may_go_on()
        return not self._cut_short

    def _drop_move(self, allocation: Allocation, reason: str) -> None:
        self._stirred = True
        if self._spend():
            allocations.amend_move(self._work, allocation, dropped=reason)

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
        fields: dict[str, Any] = {"job_index": version.create_index, "evaluation_id": evaluation_id}
        deployment_id = self._deployment_id(version.create_index, allocation.group)
        if deployment_id or allocation.deployment_id:
            fields |= {"deployment_id": deployment_id, "canary": False, "migrant": False}
            fields["health"] = RECHECKING if allocation.serves else UNJUDGED
        if allocation.attachments or allocation.ports:
            networking = updated_networking(self._work, version, allocation)
            fields |= _on_overlay(networking.attachments)
            fields |= {"ports": networking.ports, "published": networking.published}
        self._work.update(self._work.allocations, allocation, **fields)

    def _place(
        self, version: JobVersion, name: str, wants: list[Want], vacancies: Vacancies
    ) -> Sliced[None]:
        if self._cut_short:
            return
        deployment_id = self._deployment_id(version.create_index, name)
        placing = _Placing(self._work, version, name, deployment_id)
        for want in wants:
            if not self._may_go_on():
                return
            yield
            self._try(placing, want)
        yield from self._fill(placing, vacancies)
        if placing.unplaced and not self._cut_short:
            self._explain(placing)

    def _fill(self, placing: _Placing, vacancies: Vacancies) -> Sliced[None]:
        placer, seats, done = placing.placer, vacancies.seats, 0
        has_data = placer.keeps_data or self._work.disks_of_job[placing.version.job]
        are_alike = not (has_data or (placing.stopping and placing.stopping.keys() & seats))
        while done < len(seats) and self._may_go_on():
            yield
            new, done = self._try(placing, vacancies.want(seats[done])), done + 1
            if new is None and are_alike and not vacancies.per_node:
                placing.untried = seats[done:]
                return
            if new and are_alike and not placer.joining and not (new.after or new.evicted):
                ahead = seats[done : done + min(self._budget, _COPIES_PER_SLICE)]
                done += self._repeat(new, placer, ahead, vacancies.per_node)

    def _try(self, placing: _Placing, want: Want) -> Allocation | None:
        placer, stopping = placing.placer, placing.stopping.get(placing.seat_of(want), ())
        ask = _ask(self._work, want, placing.version.job, placer.group, stopping)
        if spot := placer.place(ask, only_explain=want.hopeless):
            self._budget -= _SUCCESSOR_WORK if want.previous else 1
            return self._create(placing, want, ask, spot)
        if want.kind == "rebalance" and want.previous:
            self._drop_move(want.previous, placer.misfit(ask))
        else:
            placing.unplaced.append(ask)
            self.refusals += 1
        return None

    def _explain(self, placing: _Placing) -> None:
        placer, unplaced, name = placing.placer, placing.unplaced, placing.placer.group.name
        shortfall = placer.explain(unplaced).extended(len(placing.untried), (), (), ())
        node_ids = tuple(each.node_id for each in unplaced if each.node_id)
        slots = () if node_ids else (*(each.slot for each in unplaced), *placing.untried)
        self.waits.append(Reason(shortfall.sentences, name, slots, node_ids))
        if earlier := self.shortfalls.get(name):
            shortfall = shortfall.extended(
                earlier.queued, earlier.lacks, earlier.notes, earlier.networks
            )
        self.shortfalls[name] = shortfall
        has_own_room = placing.version.spec.on_every_node or any(a.leaving for a in unplaced)
        priority = (self._version or placing.version).spec.priority
        self._rooms.append(None if has_own_room else Room.of(placer.candidates, priority))

    def _repeat(
        self, first: Allocation, placer: Placer, seats: Sequence[Seat], per_node: bool
    ) -> int:
        """Fill the next empty seats with copies of `first`, which is far cheaper."""
        work = self._work
        filling = placer.fill(seats if per_node else [""] * len(seats))
        copies = [
            replace(
                first,
                id=work.new_id(),
                slot=0 if per_node else seat,
                node_id=node.id,
                node_name=node.name,
                ports=ports,
                score=score,
            )
            for seat, node, ports, score in zip(seats, *filling, strict=False)
        ]
        work.put_new(work.allocations, copies)
        self._budget -= len(copies)
        return len(copies)

    def _create(self, placing: _Placing, want: Want, ask: Ask, spot: Spot) -> Allocation:
        work, version, placer = self._work, placing.version, placing.placer
        group, previous = placer.group, want.previous
        new_id = work.new_id()
        more: dict[str, Any] = {}
        if placer.joining:
            attachments, published = placer.joining.join(
                new_id, want.slot, spot.node.name, ask.inherited_from
            )
            more = _on_overlay(attachments) | {"published": published}
        if previous:
            more |= self._succeed(group, want, previous, new_id)
        if spot.victims:
            more["evicted"] = self._evict(group, spot.victims, new_id)
        if ask.inherited_from or spot.victims:
            holders = [work.allocations[each.id] for each in (*ask.inherited_from, *spot.victims)]
            # One that was itself waiting had only a promise of its room, and passes that on.
            earlier = (work.allocations[id] for each in ask.leaving for id in each.after)
            holders += [a for a in earlier if a.node_id == spot.node.id and a not in holders]
            awaited = [each for each in holders if allocations.holds_up(work, each, spot.node.id)]
            more["after"] = tuple(each.id for each in awaited)
        allocation = Allocation(
            id=new_id,
            job=version.job,
            job_index=want.job_index,
            group=group.name,
            slot=want.slot,
            node_id=spot.node.id,
            node_name=spot.node.name,
            evaluation_id=self._acting[1],
            resources=spot.resources,
            ports=spot.ports,
            volumes=spot.volumes,
            score=spot.score,
            deployment_id=placing.deployment_id,
            canary=want.canary,
            **more,
            **work.birth(),
        )
        if group.ephemeral_disk.is_kept:
            allocation = replace(allocation, awaited_disk=disks.to_migrate(work, allocation))
        work.put(work.allocations, allocation)
        if placer.keeps_data:
            claim_volumes(work, allocation)
        return allocation

    def _succeed(
        self, group: Group, want: Want, previous: Allocation, new_id: str
    ) -> dict[str, Any]:
        """Hand the slot over, and return what the successor inherits."""
        self._stirred = True
        was_ready = previous.observed.was_ready or previous.succeeds_ready
        leaves = want.failed_attempt if want.staging or want.kind == "stand-in" else previous
        if leaves:
            allocations.stop(self._work, leaves, want.reason, current=False, next_id=new_id)
        if rebalanced := want.kind == "rebalance":
            allocations.amend_move(self._work, previous, begun=True)
        previous = self._work.allocations[previous.id]
        unproven = previous.migrant and not previous.health.verdict
        moved = previous.drained or previous.desired == "evict" or unproven
        # One that never started has no files, and passes on what it was to inherit.
        passed_on = () if previous.has_started else previous.inherits[1 - _INHERITED_DISKS :]
        return {
            "previous_id": previous.id,
            "staged_for": previous.id if want.staging else "",
            "succeeds_ready": was_ready,
            # Guards against: a replacement forgets its attempts
            "reschedules": want.reschedules,
            "migrant": (moved or rebalanced) and group.migrate is not None,
            "inherits": (previous.id, *passed_on) if group.ephemeral_disk.is_kept else (),
        }

    def _evict(self, group: Group, victims: Sequence[Allocation], new_id: str) -> tuple[str, ...]:
        evicted = [each for each in victims if each.live]
        spec = self._acting[0].spec
        reason = f"it was evicted for job {spec.id}, of priority {spec.priority}"
        for each in evicted:
            allocations.stop(self._work, each, reason, desired="evict", evicted_by=new_id)
        changes = self.changes[group.name]
        self.changes[group.name] = replace(changes, preemptions=changes.preemptions + len(evicted))
        return tuple(each.id for each in evicted)


def _on_overlay(attachments: tuple[Attachment, ...]) -> dict[str, Any]:
    keys = [service_key(each.network, name) for each in attachments for name in each.services]
    return {"attachments": attachments, "service_keys": tuple(keys)}


def _ask(
    work: Workspace, want: Want, job: str, group: Group, stopping: Sequence[Allocation]
) -> Ask:
    previous = want.previous
    held = seated(work, job, group.name, want.slot) if want.canary else ()
    beside = [each for each in held if not (previous and each.id == previous.id)]
    if previous is None or want.kind == "stand-in":
        returns = group.ephemeral_disk.is_kept and not (previous or want.canary)
        home = disks.home(work, job, group.name, want.slot) if returns else ""
        return Ask(want.slot, stopping, want.node_id, prefer=home, relieves=beside)
    if want.kind == "rebalance":
        return Ask.to_move(previous, want.node_id)
    if want.staging == "start-first":
        # It needs room of its own. Beside the old one, it leaves the group spread as it was.
        home = "" if previous.node_id == want.avoid else previous.node_id
        return Ask(want.slot, stopping, want.node_id, want.avoid, home, relieves=(previous,))
    if previous.live and all(each.id != previous.id for each in stopping):
        stopping = [*stopping, previous]
    # A slot that has only now become sticky should claim the volume that it has been using.
    has_data = group.ephemeral_disk.is_kept or any(v.is_sticky for v in group.volumes.values())
    home = previous.node_id if has_data and not were_given_up(work, previous) else ""
    home = moved_to(work, previous) or home
    return Ask(want.slot, stopping, want.node_id, "" if home else want.avoid, home, relieves=beside)
