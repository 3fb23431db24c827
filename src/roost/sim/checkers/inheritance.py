"""Invariant 3: a replacement inherits its slot's attempts, canary status and volume claim."""

from roost.model.allocation import Allocation
from roost.model.commands import Command, DeleteClaim, DeleteVolume, StopJob
from roost.model.stack import STACK_META
from roost.model.volume import Claim
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker, Evidence
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 3"


class Inheritance(Checker):
    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence)
        self._handed_over: dict[str, Allocation] = {}  # As each was before, by its successor.
        self._owed_claims: list[tuple[Allocation, str]] = []
        self._stack_jobs: set[str] = set()

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if old is not None:
            if new.next_id != old.next_id:
                self._handed_over[new.next_id] = old
            return
        if STACK_META in self.state.versions[new.job_index].spec.meta:
            self._stack_jobs.add(new.job)
        self._check_volumes(new)
        if previous := self._handed_over.pop(new.id, None):
            self._check_attempts(previous, new)
            self._check_canary(previous, new)
        elif not new.staged_for:
            self._check_newcomer(new)

    def committed(self, commit: Commit) -> None:
        given_up = {
            old.id
            for table, _, old, new in commit.writes
            if table.name == "volumes" and old and old.unused and (new is None or new.is_gone)
        }
        for table, _, old, new in commit.writes:
            if table.name != "claims" or old is None or old.volume_id in given_up:
                continue
            if new is not None:
                is_fine = (new.volume_id, new.bind_node_id) == (old.volume_id, old.bind_node_id)
                is_fine = is_fine or self._has_moved(old.volume_id, new.volume_id)
            else:
                asked = any(self._releases(each, old) for each in commit.commands)
                is_fine = asked or old.unused or self._learns_from_a_node(commit)
            if not is_fine:
                slot = f"{old.job} {old.group}[{old.slot}]"
                raise Violation(_RULE, f"the claim of {slot} changed unasked", old.job)
        for allocation, request in self._owed_claims:
            if self._claim(allocation, request) is None:
                raise Violation(_RULE, f"{named(allocation)} claimed no volume", allocation.job)
        self._owed_claims = []

    def _check_attempts(self, previous: Allocation, new: Allocation) -> None:
        if not facts.same_tasks(self.state, previous, self.state.versions[new.job_index]):
            return
        before, after = previous.reschedules, new.reschedules
        failed = previous.observed.status == "failed" and previous.desired == "run"
        if after and after[-1].allocation_id == previous.id:
            self.evidence.trace.mark("allocation rescheduled")
            kept = after[:-1] == before or (len(after) > 1 and after[:-1] == before[1:])
        elif failed and previous.job_index == new.job_index:
            kept = False
        else:  # One that had to move because of a new version's rules starts afresh.
            kept = after == before or previous.live
        if not kept:
            text = f"{named(new)} remembers {len(after)} attempts, after {len(before)}"
            raise Violation(_RULE, text, new.job)

    def _check_canary(self, previous: Allocation, new: Allocation) -> None:
        deployment = self.state.deployments.get(previous.deployment_id)
        if previous.canary and deployment and deployment.active:
            self.evidence.trace.mark("canary succeeded by another")
            if not new.canary:
                raise Violation(_RULE, f"{named(new)} succeeds a canary, and is none", new.job)

    def _check_newcomer(self, new: Allocation) -> None:
        """Only a stand-in or a canary may join a slot without succeeding anyone."""
        job = self.state.versions[new.job_index].spec
        for each in facts.current(self.state, new.job, new.group):
            if facts.seat_of(job, each) != facts.seat_of(job, new) or each.canary != new.canary:
                continue
            group = self.state.group_of(each)
            sticky = any(request.is_sticky for request in group.volumes.values())
            refused = group.disconnect and group.disconnect.replace is False
            if each.observed.status != "unknown" or not new.previous_id:
                raise Violation(
                    _RULE, f"{named(new)} takes nothing over from {each.id[:4]}", new.job
                )
            if (sticky or refused) and new.previous_id == each.id:
                raise Violation(_RULE, f"{named(each)} may have no stand-in, and got one", new.job)

    def _check_volumes(self, new: Allocation) -> None:
        leases = {lease.request: lease for lease in new.volumes}
        per_node = self.state.versions[new.job_index].spec.on_every_node
        for name, request in self.state.group_of(new).volumes.items():
            volume = self.state.volumes.get(leases[name].volume_id) if name in leases else None
            if volume is None or volume.node_id != new.node_id:
                raise Violation(_RULE, f"{named(new)} is not beside its volume", new.job)
            binds = request.is_sticky and not per_node
            if claim := self._claim(new, name) if binds else None:
                self.evidence.trace.mark("slot returned to its volume")
                if claim.volume_id != volume.id:
                    raise Violation(_RULE, f"{named(new)} left its claimed volume", new.job)
                continue
            if binds:
                self._owed_claims.append((new, name))
            for other in () if request.read_only else self.state.claims_on_volume[volume.id]:
                own = (other.job, other.group, other.slot) == (new.job, new.group, new.slot)
                if not (own or other.shared or other.released):
                    raise Violation(_RULE, f"{named(new)} writes to another slot's volume", new.job)

    def _claim(self, allocation: Allocation, request: str) -> Claim | None:
        source = self.state.group_of(allocation).volumes[request].source
        wanted = (allocation.group, allocation.slot, request, source)
        claims = self.state.claims_of_job[allocation.job]
        return next((c for c in claims if (c.group, c.slot, c.request, c.source) == wanted), None)

    def _has_moved(self, old_id: str, new_id: str) -> bool:
        old, new = map(self.state.volumes.get, (old_id, new_id))
        return bool(old and new and old.successor and old.lineage == new.lineage)

    def _learns_from_a_node(self, commit: Commit) -> bool:
        """One that connects after a restore may know better than the snapshot did."""
        heard = (key for table, key, _, new in commit.writes if table.name == "nodes" and new)
        epochs = {self.evidence.keepers[str(each)].storage.records.epoch for each in heard}
        return bool(epochs - {0, self.state.cluster.epoch})

    def _releases(self, command: Command, claim: Claim) -> bool:
        match command:
            case DeleteClaim():
                return command.id == claim.id
            case DeleteVolume():
                return (command.force or claim.released) and command.id == claim.volume_id
            case StopJob(purge=True) if command.job == claim.job and not claim.bind_node_id:
                return not command.keep_claims or claim.job in self._stack_jobs
        return False
