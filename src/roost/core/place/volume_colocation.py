"""Where to make a volume that all its users must then stay beside.

Groups that share such volumes, directly or through one another, can only all run on one node. These
are leanings and bar no node, so one job that can run nowhere holds up no other.
"""

from collections.abc import Iterator

import numpy as np

from roost.core.place import score
from roost.core.place.constraints import admitted
from roost.core.place.demand import Demand
from roost.core.place.matrix import Scores
from roost.core.place.usage import PORTS
from roost.core.workspace import Workspace
from roost.model.job import Group
from roost.model.registration import JobVersion

# Each outweighs all that follow it, and the last any difference in fit or affinity.
_BESIDE_THE_OTHERS = 4 * score.OVERRIDING
_ADMITS_ALL = 2 * score.OVERRIDING
_HOLDS_ALL = score.OVERRIDING / 2


def siting_leanings(work: Workspace, version: JobVersion, group: Group) -> Scores:
    matrix, namespace = work.matrix, version.spec.namespace
    circle = _circle(work, version, group)
    sources = {source for _, each in circle for source in each.sole_volumes}
    made = (volume for source in sources for volume in work.volumes_named[source])
    beside = matrix.rows_mask({each.node_id for each in made if each.is_offered_to(namespace)})
    admitting = [admitted(matrix, user.spec, each) for user, each in circle]
    wanted = np.zeros(PORTS)
    for user, each in circle:
        size = Demand.of(each).resources
        unplaced = max(each.count - len(work.holders_in_group[user.job, each.name]), 0)
        wanted += unplaced * np.array((size.cpu_mhz, size.memory_mb, size.disk_mb), np.float64)
    roomy = ((matrix.capacity - matrix.used)[:, :PORTS] >= wanted).all(axis=1)
    suits = np.all([each for each in admitting if each.any()], axis=0)
    leanings: Scores = beside * _BESIDE_THE_OTHERS + suits * _ADMITS_ALL + roomy * _HOLDS_ALL
    leanings -= leanings.max()
    return leanings


def _circle(work: Workspace, version: JobVersion, group: Group) -> list[tuple[JobVersion, Group]]:
    """The group, and all that are linked to it by volumes."""
    found = {(version.job, group.name): (version, group)}
    unseen, seen = set(group.sole_volumes), set()
    while unseen:
        seen.add(source := unseen.pop())
        for user, each in _users(work, version.spec.namespace, source):
            found.setdefault((user.job, each.name), (user, each))
            unseen |= each.sole_volumes - seen
    return list(found.values())


def _users(work: Workspace, namespace: str, source: str) -> Iterator[tuple[JobVersion, Group]]:
    for version in work.provisioners[namespace, source]:
        if version is work.current_version(version.job):
            yield from ((version, g) for g in version.spec.groups if source in g.sole_volumes)
