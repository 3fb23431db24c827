"""Replaces each `dynamic` block with the blocks that it stands for."""

from collections.abc import Iterator, Mapping

from roost.formats.hcl.conversion import as_pairs, as_strings
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.evaluator import Evaluator, Scope
from roost.formats.hcl.syntax import Attribute, Block, Body, Reference
from roost.formats.hcl.values import Map, size
from roost.formats.jobfile.report import Report
from roost.formats.jobfile.shapes import check_labels, fixed_body

_STEPS_PER_ITEM = 8


class Expander:
    def __init__(self, evaluator: Evaluator, report: Report) -> None:
        self._evaluator = evaluator
        self._report = report
        self.lost_blocks = False
        """Whether a mistake kept some block from being made."""

    def items(self, body: Body, scope: Scope) -> Iterator[tuple[Attribute | Block, Scope]]:
        """Each attribute and block of a body, with the scope to evaluate it in."""
        self._evaluator.budget.spend(_STEPS_PER_ITEM * len(body))
        for item in body:
            if isinstance(item, Attribute) or item.name != "dynamic":
                yield item, scope
                continue
            blocks = None
            with self._report.catching(item.at):
                blocks = self._expand(item, scope)
            self.lost_blocks |= blocks is None
            yield from blocks or ()

    def _expand(self, block: Block, scope: Scope) -> list[tuple[Block, Scope]] | None:
        if not check_labels(block, 1, self._report):
            return None
        given, contents = fixed_body(
            block, ("for_each", "iterator", "labels"), "content", self._report
        )
        if "for_each" not in given or len(contents) != 1:
            raise HclError('a dynamic block needs "for_each" and one "content" block')
        check_labels(contents[0], 0, self._report)
        (name,) = block.labels
        iterator = _iterator_name(given["iterator"]) if "iterator" in given else name
        self._evaluator.budget.spend(_STEPS_PER_ITEM * len(block.body))
        blocks: list[tuple[Block, Scope]] = []
        for key, value in as_pairs(self._evaluator.evaluate(given["for_each"].value, scope)):
            self._evaluator.budget.spend(2 * _STEPS_PER_ITEM)
            inner = {**scope, iterator: Map((("key", key), ("value", value)))}
            blocks.append(
                (Block(block.at, name, self._labels(given, inner), contents[0].body), inner)
            )
        return blocks

    def _labels(self, given: Mapping[str, Attribute], scope: Scope) -> tuple[str, ...]:
        if "labels" not in given:
            return ()
        labels = self._evaluator.evaluate(given["labels"].value, scope)
        self._evaluator.budget.spend(size(labels))
        return tuple(as_strings(labels))


def _iterator_name(attribute: Attribute) -> str:
    if isinstance(attribute.value, Reference) and not attribute.value.keys:
        return attribute.value.name
    raise HclError("an iterator is a name without quotes", attribute.at)
