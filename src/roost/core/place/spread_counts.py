"""Rules that depend on where the job's other allocations are: distinct, and spread.

Each counts allocations by the value that their node has for some attribute, and gives a term for
every value, which is added to the score of the nodes that have it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from roost.core.place.matrix import Column, Mask, NodeMatrix, Scores
from roost.core.place.usage import Counts
from roost.model.job import Constraint, Group, Job, Spread

_NODE_ID = "${node.unique.id}"
_OFF_THE_MAP = 1e9  # The strain of an allocation on a node that lacks a spread's attribute.


class CountedRule(ABC):
    def __init__(self, column: Column, whole_job: bool = False) -> None:
        self.whole_job = whole_job  # Whether the job's other groups count too.
        self.codes = column.codes
        self.counts = np.zeros(len(column.values), np.int64)

    def add(self, row: int, change: int) -> None:
        self.counts[self.codes[row]] += change

    def add_all(self, per_node: Counts) -> None:
        np.add.at(self.counts, self.codes, per_node)

    @abstractmethod
    def terms(self) -> Scores: ...


class Distinct(CountedRule):
    def __init__(self, matrix: NodeMatrix, constraint: Constraint, whole_job: bool) -> None:
        self.is_per_node = constraint.operator == "distinct_hosts"
        if self.is_per_node:
            attribute, self.limit, self.rule = _NODE_ID, 1, "distinct_hosts"
        else:
            attribute, self.limit = constraint.attribute, int(constraint.value or 1)
            self.rule = f"distinct_property {attribute}, at most {self.limit} for each value"
        super().__init__(matrix.column(attribute), whole_job)

    def admits(self, row: int) -> bool:
        code = self.codes[row]
        return bool(code and self.counts[code] < self.limit)

    def terms(self) -> Scores:
        terms = np.where(self.counts < self.limit, 0.0, -np.inf)
        terms[0] = -np.inf
        return terms


class SpreadRule(CountedRule):
    @abstractmethod
    def _strain(self, counts: Counts) -> Scores:
        """For each value, how far so many allocations are from what the rule asks."""

    def leaving_gain(self) -> Scores:
        """For each value, how much nearer the rule is to being met with one allocation fewer."""
        leaving_gain = self._strain(self.counts) - self._strain(self.counts - 1)
        leaving_gain[0] = _OFF_THE_MAP
        return leaving_gain

    def gains(self, row: int) -> Scores:
        """For each node, how much nearer it is if an allocation moves there from that row."""
        burden = self._strain(self.counts + 1) - self._strain(self.counts)
        burden[0] = _OFF_THE_MAP
        code = self.codes[row]
        gains: Scores = self.leaving_gain()[code] - burden
        gains[code] = 0
        return gains.take(self.codes)


class EvenSpread(SpreadRule):
    """From +weight for the values with the fewest allocations to -weight for those with most."""

    def __init__(self, column: Column, weight: float, candidates: Mask) -> None:
        super().__init__(column)
        self._weight = weight
        self._present = np.flatnonzero(np.bincount(column.codes[candidates])[1:]) + 1
        self._absent_terms = np.full(len(self.counts), -weight)

    def terms(self) -> Scores:
        terms = self._absent_terms.copy()
        if len(self._present):
            counts = self.counts[self._present]
            fewest = counts.item(counts.argmin())  # On few values, `min` is much slower.
            span = max(counts.item(counts.argmax()) - fewest, 1)
            terms[self._present] = self._weight * (1 - 2 * (counts - fewest) / span)
        return terms

    def _strain(self, counts: Counts) -> Scores:
        return np.square(counts, dtype=np.float64)


class TargetedSpread(SpreadRule):
    """The share of its target that a value still lacks, or -weight once it has reached it."""

    def __init__(self, column: Column, weight: float, spread: Spread, count: int) -> None:
        percents = {each.value: each.percent for each in spread.targets if each.value != "*"}
        # All values without a target of their own share one, for what is left of the hundred.
        shares = [0, 100 - sum(percents.values()), *percents.values()]
        code_of: dict[str | None, int] = {value: 2 + at for at, value in enumerate(percents)}
        recoded = np.array([0, *(code_of.get(value, 1) for value in column.values[1:])], np.intp)
        super().__init__(Column(recoded[column.codes], [None, "*", *percents]))
        self._weight = weight
        self._targets = np.array(shares) * count / 100

    def terms(self) -> Scores:
        lacking = self._targets - self.counts
        share = lacking / np.maximum(self._targets, 1e-9)
        return self._weight * np.where(lacking > 0, share, -1.0)

    def _strain(self, counts: Counts) -> Scores:
        strain: Scores = np.square(np.maximum(self._targets - counts, 0))
        return strain


def distinct_rules(matrix: NodeMatrix, job: Job, group: Group) -> Iterator[Distinct]:
    of_tasks = [each for task in group.tasks for each in task.constraints]
    for whole_job, constraints in (True, job.constraints), (False, (*group.constraints, *of_tasks)):
        for each in constraints:
            hosts = each.operator == "distinct_hosts" and each.value.lower() not in ("false", "0")
            if hosts or each.operator == "distinct_property":
                yield Distinct(matrix, each, whole_job)


def spread_rules(
    matrix: NodeMatrix, job: Job, group: Group, candidates: Mask
) -> Iterator[SpreadRule]:
    spreads = (*job.spreads, *group.spreads)
    total = sum(each.weight for each in spreads) or 1
    for each in spreads:
        column, weight = matrix.column(each.attribute), each.weight / total
        if each.targets:
            yield TargetedSpread(column, weight, each, group.count)
        else:
            yield EvenSpread(column, weight, candidates)
