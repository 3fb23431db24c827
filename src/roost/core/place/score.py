"""How well a node suits an allocation. The highest score wins, and the oldest node wins a tie.

The functions serve for one node and for arrays of them. They use only operations that IEEE 754
rounds exactly, so both agree to the last bit, and a job lands the same in one step as in several.
"""

from typing import Any

import numpy as np

from roost.core.place.constraints import matching
from roost.core.place.matrix import NodeMatrix, Scores
from roost.model.job import Affinity, Group, Job

# Each is larger than all lesser terms together, so it ranks a node without ruling any out.
OVERRIDING = 100.0  # Against the node that a slot just failed on, or for the one with its data.
KEEPS_FAILING = 1_000_000.0  # It outweighs the cost of an eviction too.
TIE_BREAK = 2.0**-16  # It scales a term so that any affinity or spread outranks it.


def packing(free_cpu: Any, free_memory: Any, packs: bool) -> Any:
    """Between 0 and 1, from the shares that would be left free.

    If the cluster packs, full nodes score higher, which keeps others free for large work; if not,
    empty ones do.
    """
    emptiness = (free_cpu * free_cpu + free_memory * free_memory) / 2
    return 1 - emptiness if packs else emptiness


def service_fit(packing: Any, siblings: Any) -> Any:
    """Between 0 and 1. Fewer siblings always win, so that a lost node takes as few as it can."""
    return 1 / (3 * siblings + 2 - packing)


def batch_fit(packing: Any, siblings: Any, count: int) -> Any:
    """A sibling costs only its share of the group, so a large group is packed."""
    crowded = siblings > 0
    return packing / (1 + crowded) - crowded * (siblings + 1) / count


def affinities(job: Job, group: Group) -> tuple[Affinity, ...]:
    of_tasks = (each for task in group.tasks for each in task.affinities)
    return *job.affinities, *group.affinities, *of_tasks


def affinity(matrix: NodeMatrix, job: Job, group: Group) -> Scores:
    """Between -1 and 1: the weights of the affinities that match, over all their weights."""
    rules = affinities(job, group)
    total = sum(abs(each.weight) for each in rules) or 1
    scores = np.zeros(len(matrix.nodes))
    for each in rules:
        scores += matching(matrix, each) * (each.weight / total)
    return scores
