"""How well a node suits an allocation. The highest score wins, and the oldest node wins a tie.

`fit` serves for one node and for arrays of them. It uses only operations that IEEE 754 rounds
exactly, so both agree to the last bit, and a job lands the same in one step as in several.
"""

from typing import Any

import numpy as np

from roost.core.place.constraints import matching
from roost.core.place.matrix import NodeMatrix, Scores
from roost.model.job import Group, Job

# Each is larger than all lesser terms together, so it ranks a node without ruling any out.
OVERRIDING = 100.0  # Against the node that a slot just failed on, or for the one with its data.
KEEPS_FAILING = 1_000_000.0  # It outweighs the cost of an eviction too.


def fit(free_cpu: Any, free_memory: Any, siblings: Any, count: int, packs: bool) -> Any:
    """From the shares that would be left free, and the group's allocations already there.

    If the cluster packs, full nodes score higher, which keeps others free for large work; if not,
    empty ones do. A node with siblings has that halved, and loses more for each, so that replicas
    do not all fail together.
    """
    emptiness = (free_cpu * free_cpu + free_memory * free_memory) / 2
    packing = 1 - emptiness if packs else emptiness
    crowded = siblings > 0
    return packing / (1 + crowded) - crowded * (siblings + 1) / count


def affinity(matrix: NodeMatrix, job: Job, group: Group) -> Scores:
    """Between -1 and 1: the weights of the affinities that match, over all their weights."""
    of_tasks = (each for task in group.tasks for each in task.affinities)
    affinities = (*job.affinities, *group.affinities, *of_tasks)
    total = sum(abs(each.weight) for each in affinities) or 1
    scores = np.zeros(len(matrix.nodes))
    for each in affinities:
        scores += matching(matrix, each) * (each.weight / total)
    return scores
