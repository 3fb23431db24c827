"""Invariant 6: totals and percentages count only the nodes that can run the group."""

from roost.model.allocation import Allocation
from roost.model.deployment import Deployment, Rollout
from roost.model.job import Group
from roost.model.node import Node
from roost.model.registration import JobVersion
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker
from roost.sim.server import Commit
from roost.sim.trace import Violation, named

_RULE = "invariant 6"


class Totals(Checker):
    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        if old is None:
            state, job = self.state, self.state.versions[new.job_index].spec
            slot = new.job, new.group, new.slot
            claims = (c for c in state.claims if (c.job, c.group, c.slot) == slot)
            here = tuple(
                c.source
                for c in claims
                if c.volume_id and state.volumes[c.volume_id].node_id == new.node_id
            )
            if not facts.can_run(state, state.nodes[new.node_id], job, state.group_of(new), here):
                raise Violation(_RULE, f"{named(new)} is on a node that cannot run it", new.job)

    def deployment(self, old: Deployment | None, new: Deployment) -> None:
        version = self.state.versions[new.job_index]
        if old is None and self.state.deployment_of(version):
            raise Violation(_RULE, f"a version of {new.job} has two deployments", new.job)
        for name in new.groups:
            if old is None and version.spec.on_every_node:
                self._check_canary_share(version, version.group(name), new)
            elif old is not None and old.active and new.status == "successful":
                self._check_success(version, version.group(name))

    def idle(self, commit: Commit) -> None:
        for deployment in self.state.deployments:
            for name, rollout in deployment.groups.items() if deployment.active else ():
                version = self.state.versions[deployment.job_index]
                group = version.group(name)
                self._check_total(version, group, rollout)
                on_trial = deployment.status == "running" and rollout.unpromoted
                if on_trial and version.spec.on_every_node:
                    self._check_canaries_placed(version, group, rollout)

    def _able(self, version: JobVersion, group: Group) -> list[Node]:
        state = self.state
        return [each for each in state.nodes if facts.can_run(state, each, version.spec, group)]

    def _on_able_nodes(self, version: JobVersion, group: Group) -> list[Allocation]:
        able = {node.id for node in self._able(version, group)}
        current = facts.current(self.state, version.job, group.name)
        return [each for each in current if each.node_id in able and each.observed.status != "lost"]

    def _outdated(self, version: JobVersion, group: Group) -> list[Allocation]:
        live = (each for each in self._on_able_nodes(version, group) if each.live)
        return [each for each in live if not facts.same_tasks(self.state, each, version)]

    def _surely_fits(self, version: JobVersion, group: Group, old: Allocation) -> bool:
        overlaps = group.update and group.update.order == "start-first"
        node = self.state.nodes[old.node_id]
        return facts.surely_fits(self.state, node, version, group, "" if overlaps else old.id)

    def _may_fit(self, version: JobVersion, group: Group, old: Allocation) -> bool:
        """Beside only those that neither are leaving nor could be evicted."""
        state = self.state
        staying = [
            each
            for each in facts.holders(state, old.node_id)
            if each.live and (each.job, each.group) != (old.job, old.group)
            if not each.fetches_first  # It will have the room of the one that it replaces.
            if (theirs := state.current_version(each.job))
            and theirs.spec.priority > version.spec.priority - 10
        ]
        return facts.has_room(state.nodes[old.node_id], group, staying)

    def _check_total(self, version: JobVersion, group: Group, rollout: Rollout) -> None:
        least = most = group.count
        if version.spec.on_every_node:
            least = len(self._on_able_nodes(version, group))
            able = self._able(version, group)
            used = {each.node_id for each in self._on_able_nodes(version, group)}
            most = sum(node.id in used or facts.has_room(node, group, []) for node in able)
        if not least <= rollout.desired_total <= most:
            text = f"{version.job} wants {rollout.desired_total} of {group.name}"
            raise Violation(_RULE, f"{text}, and not from {least} to {most}", version.job)

    def _check_canary_share(self, version: JobVersion, group: Group, new: Deployment) -> None:
        update, outdated = version.update_of(group), self._outdated(version, group)
        rollout, earlier = new.groups[group.name], self.state.deployments_of_job[new.job]
        continued = (
            each.groups.get(group.name) for each in earlier if each.origin == new.continues
        )
        is_past_trial = any(each and not each.unpromoted for each in continued)
        least = most = 0
        if update and update.canary and outdated and not is_past_trial:
            self.evidence.trace.mark("system job took canaries")
            least, most = (
                min(max(-(-update.canary * fitting // 100), 1), update.max_parallel)
                for fitting in (
                    sum(self._surely_fits(version, group, each) for each in outdated),
                    sum(self._may_fit(version, group, each) for each in outdated),
                )
            )
        if not least <= rollout.desired_canaries <= most:
            text = f"{version.job} wants {rollout.desired_canaries} canaries of {group.name}"
            raise Violation(_RULE, f"{text}, and not from {least} to {most}", version.job)

    def _check_canaries_placed(self, version: JobVersion, group: Group, rollout: Rollout) -> None:
        present = self._on_able_nodes(version, group)
        canaries = sum(each.canary and each.job_index == version.create_index for each in present)
        own = self.state.allocations_of_job[version.job]
        canaries += sum(
            a.canary for a in own if a.staged_for and a.current and a.group == group.name
        )
        if canaries >= rollout.desired_canaries or not all(each.serves for each in present):
            return
        if facts.may_be_held_up(self.state, version):
            return
        for each in self._outdated(version, group):
            if self._surely_fits(version, group, each):
                text = f"{version.job} lacks a canary, though one fits on {each.node_name}"
                raise Violation(_RULE, text, version.job)

    def _check_success(self, version: JobVersion, group: Group) -> None:
        job = version.spec
        wanted: set[facts.Seat] = set(range(group.count))
        if job.on_every_node:
            wanted = {each.node_id for each in self._on_able_nodes(version, group)}
        for each in facts.current(self.state, version.job, group.name):
            is_sound = each.health.verdict or (
                each.serves and each.job_index != version.create_index
            )
            if each.live and is_sound and self.state.is_current(each):
                wanted.discard(facts.seat_of(job, each))
        if wanted:
            text = f"{version.job} was deployed with {group.name}{sorted(wanted)} not healthy"
            raise Violation(_RULE, text, version.job)
