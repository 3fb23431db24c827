"""Invariant 4: updates, restarts, drains, evictions and moves share one count of slots out.

Each may raise that count only up to its own `max_parallel`. Failures, operators, scaling down and
drains past their deadline are bound by no limit, but add to the count.
"""

from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.registration import JobVersion
from roost.model.restart import Restart
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker
from roost.sim.trace import Violation, named

_RULE = "invariant 4"


class Disruption(Checker):
    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if old is None and new.staged_for:
            self._check_overlap(new)
        if old and new.restart and new.restart.active and _in_service(old):
            self._check_restart(old, self.state.restarts[new.restart.restart_id], new.modify_index)
        if old is None or not old.live or new.desired == "run":
            return
        version = self.state.current_version(new.job)
        group = version.spec.group(new.group) if version else None
        if version is None or group is None or version.spec.stop:
            return
        if new.desired == "evict":
            cause, limit = "an eviction", _migrate_limit(group)
        elif new.drained and self._is_moving(old):
            self._check_move(version, group, old)
            return
        elif new.drained:
            cause, limit = "a drain", self._drain_limit(group, old)
        elif new.next_id:
            cause, limit = "an update", self._update_limit(version, group, old)
        else:
            return
        if limit is None or not _in_service(old):
            return
        successor = self.state.allocations.get(new.next_id)
        if successor and _in_service(successor):
            return  # It started first, so the slot serves throughout.
        out = self._out_without(version, group, old, new.modify_index)
        if facts.seat_of(version.spec, old) not in out:
            return
        self.evidence.trace.mark(f"{cause} took a slot out of service")
        if len(out) > limit:
            text = f"{cause} stopped {named(old)}, leaving {len(out)} out of service"
            raise Violation(_RULE, f"{text} where max_parallel is {limit}", new.job)

    def _is_moving(self, user: Allocation) -> bool:
        return any(self.state.volumes[each.volume_id].state == "moving" for each in user.volumes)

    def _check_move(self, version: JobVersion, group: Group, old: Allocation) -> None:
        """The users of one volume stop together, and count as one."""
        moves = filter(None, (self.state.move_of(each.volume_id) for each in old.volumes))
        ids = {id for each in moves for id in each.source_ids}
        own = facts.current(self.state, old.job, old.group)
        fellows = {a.slot for a in own if any(each.volume_id in ids for each in a.volumes)}
        out = self._out_without(version, group, old, 0) - fellows
        self.evidence.trace.mark("a move took a slot out of service")
        limit = _migrate_limit(group)
        if limit is not None and _in_service(old) and len(out) >= limit:
            text = f"a move stopped {named(old)} beside {len(out)} out of service"
            raise Violation(_RULE, f"{text} where max_parallel is {limit}", old.job)

    def _check_restart(self, old: Allocation, restart: Restart, index: int) -> None:
        version = self.state.current_version(old.job)
        group = version.spec.group(old.group) if version else None
        if version is None or group is None or version.spec.type in ("batch", "sysbatch"):
            return
        update = self.state.group_of(old).update
        limit = max(restart.spec.batch_size, update.max_parallel if update else 1)
        own = facts.current(self.state, old.job, old.group)
        mended = (a for a in own if a.restart and a.restart.stage == "done" and a.is_up)
        out = self._out_without(version, group, old, index)
        out -= {facts.seat_of(version.spec, each) for each in mended}
        self.evidence.trace.mark("a restart took a slot out of service")
        if facts.seat_of(version.spec, old) in out and len(out) > limit:
            text = f"a restart took {named(old)}, leaving {len(out)} out of service"
            raise Violation(_RULE, f"{text} where its limit is {limit}", old.job)

    def _check_overlap(self, successor: Allocation) -> None:
        """A slot counts against the limit from when a successor is placed beside its replica."""
        state = self.state
        old, version = state.allocations[successor.staged_for], state.versions[successor.job_index]
        group, own = version.group(old.group), state.allocations_of_job[old.job]
        if not _in_service(old) or any(each.next_id == successor.id for each in own):
            return  # Its slot counts already: it is out, or this is a second attempt.
        limit: int | None
        if facts.is_rebalanced(state, old):
            cause, limit = "a rebalance", self._rebalance_limit(group, old)
        else:
            cause, limit = "an update", self._update_limit(version, group, old)
        others = (a for a in own if a.group == old.group and a.staged_for and a.current and a.live)
        taken = self._out_without(version, group, old, successor.create_index)
        taken |= {facts.seat_of(version.spec, each) for each in others}
        self.evidence.trace.mark(f"{cause} placed a successor beside its replica")
        if limit is not None and len(taken) > limit:
            text = f"{cause} placed {named(successor)}, with {len(taken)} slots under way or out"
            raise Violation(_RULE, f"{text} where max_parallel is {limit}", old.job)

    def _drain_limit(self, group: Group, old: Allocation) -> int | None:
        drain = self.state.nodes[old.node_id].drain
        if drain is None:
            raise Violation(_RULE, f"{named(old)} was drained from a node in service", old.job)
        if drain.stage == "forced" or (old.canary and not facts.owns_a_volume(group)):
            return None
        return _migrate_limit(group) or 0  # Batch work may finish.

    def _rebalance_limit(self, group: Group, old: Allocation) -> int:
        if group.ephemeral_disk.sticky or any(each.is_sticky for each in group.volumes.values()):
            raise Violation(_RULE, f"{named(old)} is sticky, and was rebalanced", old.job)
        return _migrate_limit(group) or 0

    def _update_limit(self, version: JobVersion, group: Group, old: Allocation) -> int | None:
        deployment = self.state.deployment_of(version)
        watched = deployment and group.name in deployment.groups
        if deployment and watched and deployment.status in ("paused", "failed"):
            text = f"{named(old)} was replaced by a {deployment.status} deployment"
            raise Violation(_RULE, text, old.job)
        return (group.update.max_parallel or None) if group.update else None

    def _out_without(
        self, version: JobVersion, group: Group, stopped: Allocation, index: int
    ) -> set[facts.Seat]:
        state, job = self.state, version.spec
        seats, served = set(), set()
        for each in facts.current(state, version.job, group.name):
            seat = facts.seat_of(job, each)
            if each.id != stopped.id and _in_service(each):
                served.add(seat)
            if each.create_index == index and not each.previous_id:
                continue  # The same decision added this seat, which took nothing out.
            if job.on_every_node:
                node = state.nodes.get(each.node_id)
                counts = node is not None and facts.can_run(state, node, job, group)
            else:
                counts = each.slot < group.count and (not each.canary or facts.owns_a_volume(group))
            if counts:
                seats.add(seat)
        return seats - served


def _migrate_limit(group: Group) -> int | None:
    return group.migrate.max_parallel if group.migrate else None


def _in_service(allocation: Allocation) -> bool:
    if (allocation.desired, allocation.observed.status) != (
        "run",
        "running",
    ) or allocation.health.verdict is False:
        return False
    if allocation.restart and allocation.restart.active:
        return False
    on_trial = allocation.deployment_id or allocation.migrant
    return allocation.health.has_served or not on_trial
