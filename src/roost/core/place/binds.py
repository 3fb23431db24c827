"""Which nodes a stack's replica may run on, given the paths that it binds.

A replica claims each path that it may write, on the node where it is first placed, and from then on
runs there or waits. One without a claim follows the others that have claimed its paths, as the
users of a shared volume do. A path on shared storage admits every node that shares it.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np

from roost.core.backups.schedules import restore_hint
from roost.core.binds import new_claim
from roost.core.place import score
from roost.core.place.constraints import DISTINCT_OPERATORS, in_datacenters, in_pool, matching
from roost.core.place.matrix import Mask, Scores
from roost.core.workspace import Workspace
from roost.model.allowances import lies_in
from roost.model.binds import binds_of, is_shared, tying_binds, written_paths
from roost.model.hints import suggested
from roost.model.job import Group
from roost.model.problem import quoted
from roost.model.registration import JobVersion, slot_name, split_job_key
from roost.model.stack import STACK_META
from roost.model.volume import Claim

Found = Mapping[str, Sequence[str]]  # By node: the paths that held data there when it was asked.


def claim_found_data(work: Workspace, version: JobVersion, found: Found) -> None:
    """Tie replicas to the data that was on nodes before any of them ran."""
    for group in version.spec.groups if found else ():
        work.matrix.refresh()
        for claim in Binds(work, version, group).claims_on(found):
            work.put(work.claims, claim)


class Binds:
    def __init__(self, work: Workspace, version: JobVersion, group: Group) -> None:
        self._work, self._version, self._group = work, version, group
        binds = tying_binds(version.spec, group)
        self.paths, self._written = [each.path for each in binds], written_paths(binds)

    def nodes(self, slot: int, moving: Container[str] = ()) -> Mask:
        """`moving` are the ids of volumes that would come along."""
        mask = np.ones(len(self._work.matrix.nodes), np.bool_)
        ties = self._ties(slot)
        for claims in ties:
            if not any(each.volume_id in moving for each in claims):
                mask &= self._reach(claims)
        for path in () if ties else self._shared:
            mask &= self._sharing(path)
        return mask

    @cached_property
    def leanings(self) -> Scores:
        """Towards the rest of the stack's data, so that a later service can mount all of it."""
        work, group = self._work, self._group
        node_ids: set[str] = set()
        is_sited = (self._written or group.sole_volumes) and not self._keeps_apart
        for other in self._rest_of_stack() if is_sited else ():
            for claim in work.claims_of_job[other.job]:
                if claim.volume_id and self._written:
                    node_ids.add(work.volumes[claim.volume_id].node_id)
                elif not claim.on_shared_storage:
                    node_ids.add(claim.bind_node_id)
            for each in other.spec.groups:
                if any(bind.path in self._written for bind in binds_of(each)):
                    node_ids.update(a.node_id for a in work.holders_in_group[other.job, each.name])
        return work.matrix.rows_mask(node_ids) * score.OVERRIDING / 4

    def explain(self, slot: int) -> Iterator[str]:
        name, ties = slot_name(self._version.job, self._group.name, slot), self._ties(slot)
        alike: dict[tuple[str, str, bool], list[Claim]] = {}
        for each in (min(claims, key=attrgetter("create_index", "id")) for claims in ties):
            holder = slot_name(each.job, each.group, each.slot)
            alike.setdefault((holder, each.bind_node_id, each.on_shared_storage), []).append(each)
        for (holder, _, _), claims in alike.items():
            claim, path = claims[0], ", ".join(quoted(each.source) for each in claims)
            node = self._work.nodes.get(claim.bind_node_id)
            if claim.on_shared_storage:
                where = f"on a node that has {path} on shared storage"
            else:
                state = "was removed" if node is None else f"is {node.unavailability}"
                which = "" if node and node.takes_work else f", which {state}"
                where = f"beside the data in {path} on node "
                where += f"{node.name if node else claim.bind_node_id[:8]}{which}"
            noun = "claim" if len(claims) == 1 else "claims"
            whose = f"its {noun}" if holder == name else f"the {noun} of {holder}"
            yield f"{name} runs only {where}. {self._remedy(claims, whose)}."
        for path in () if ties else self._shared:
            yield f"{name} runs only on a node that has {quoted(path)} on shared storage."

    def _remedy(self, claims: list[Claim], whose: str) -> str:
        work, space = self._work, self._version.spec.namespace
        hint = "; ".join(suggested("volume claim delete", space, each.id[:8]) for each in claims)
        if not all(each.volume_id for each in claims):
            copying = "copy the data and constrain the service to the new node"
            return f"To move it, {copying}; then `{hint}` removes {whose}"
        volume = work.volumes[claims[0].volume_id]
        if move := work.move_of(volume.id):
            return f"The data is moving to {work.node_name(move.to_node_id)}"
        if (node := work.nodes.get(volume.node_id)) and node.status == "ready":
            moving = suggested("volume move --to NODE", space, volume.id[:8])
            return f"`{moving}` takes the data elsewhere. If the service only reads it, add :ro"
        ways = ("Bring the node back", restore_hint(work, volume.lineage, "--replace"))
        anew = f"`{hint}` removes {whose}, and it starts with the project's files"
        return "; or ".join(filter(None, (*ways, anew)))

    def claims_on(self, found: Found) -> list[Claim]:
        """None if the nodes are all alike in what they have, or a replica has a claim by now."""
        work, job, name = self._work, self._version.job, self._group.name
        rows = work.matrix.row_of
        held = {
            node_id: [each for each in paths if each in self._written]
            for node_id, paths in found.items()
            if node_id in rows and self._wanted[rows[node_id]]
        }
        most = max(map(len, held.values()), default=0)
        best = [node_id for node_id, paths in held.items() if len(paths) == most]
        if len(best) == len(held):
            return []
        best.sort(key=lambda each: (not work.nodes[each].takes_work, rows[each]))
        return [
            new_claim(work, (job, name, slot), node_id, path)
            for slot, node_id in enumerate(best[: self._group.count if self._keeps_apart else 1])
            if not any(each.bind_node_id for each in work.claims_of_slot[job, name, slot])
            for path in held[node_id]
        ]

    def _ties(self, slot: int) -> list[list[Claim]]:
        """Of each list, it must be within reach of one claim."""
        claims = self._work.claims_of_slot[self._version.job, self._group.name, slot]
        if own := [[each] for each in claims if each.bind_node_id and self._mounts(each.source)]:
            return own
        return [found for path in self.paths if (found := self._followed(path, slot))]

    def _mounts(self, path: str) -> bool:
        return any(lies_in(path, (each,)) or lies_in(each, (path,)) for each in self.paths)

    def _followed(self, path: str, slot: int) -> list[Claim]:
        """Without the claims on nodes that the service's own rules keep this replica from."""
        if "${" in path:
            return []
        work, job, name = self._work, self._version.job, self._group.name
        claims = work.binds_of_path[split_job_key(job)[0], path]
        taken = set()
        if claims and self._keeps_apart:
            taken = {each.node_id for each in work.holders_in_group[job, name] if each.slot != slot}
            taken |= {each.bind_node_id for each in claims if (each.job, each.group) == (job, name)}

        def is_open(node_id: str) -> bool:
            row = work.matrix.row_of.get(node_id)
            return node_id not in taken and (row is None or bool(self._wanted[row]))

        return [each for each in claims if each.on_shared_storage or is_open(each.bind_node_id)]

    def _reach(self, claims: list[Claim]) -> Mask:
        """The nodes that have the data of any of these claims on one path."""
        local = {each.bind_node_id for each in claims if not each.on_shared_storage}
        mask = self._work.matrix.rows_mask(local)
        if any(each.on_shared_storage for each in claims):
            mask |= self._sharing(claims[0].source)
        return mask

    def _sharing(self, path: str) -> Mask:
        matrix = self._work.matrix
        return matrix.where(("shares", path), lambda node: is_shared(node.shared_paths, path))

    @cached_property
    def _shared(self) -> list[str]:
        """A node that lacks the mount would offer an empty folder in their place."""
        return [path for path in self._written if (self._sharing(path) & self._wanted).any()]

    @cached_property
    def _wanted(self) -> Mask:
        """By the file's rules alone: a node whose driver or flags fail it still has the data."""
        matrix, job = self._work.matrix, self._version.spec
        mask = in_pool(matrix, job) & in_datacenters(matrix, job)
        for rule in (*job.constraints, *self._group.constraints):
            if rule.operator not in DISTINCT_OPERATORS:
                mask &= matching(matrix, rule)
        return mask

    @cached_property
    def _keeps_apart(self) -> bool:
        group = self._group
        is_distinct = any(each.operator in DISTINCT_OPERATORS for each in group.constraints)
        return group.count > 1 and bool(is_distinct or group.spreads or group.exclusive_port)

    def _rest_of_stack(self) -> Iterator[JobVersion]:
        spec = self._version.spec
        if stack := spec.meta.get(STACK_META):
            for version in self._work.versions_of_stack[spec.namespace, stack]:
                is_current = version is self._work.current_version(version.job)
                if is_current and version.job != self._version.job:
                    yield version
