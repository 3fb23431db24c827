"""Decodes the `job` block, by the settings that `roost.model.job` declares.

A mistake is reported and its setting left out, so that decoding always reaches the end. A setting
that is null counts as not given.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from roost.formats.hcl.conversion import as_pairs, as_strings
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.evaluator import Evaluator, Scope
from roost.formats.hcl.limits import MAX_NESTING, too_deep
from roost.formats.hcl.syntax import Attribute, Block, Body, ObjectOf, Reference
from roost.formats.hcl.values import Map, Value, size
from roost.formats.jobfile.placed import Fields, Placed
from roost.formats.jobfile.report import Report
from roost.formats.jobfile.settings import CONVERTERS, free_form, setting_value, when_unset
from roost.formats.jobfile.shapes import a_block, check_labels, fixed_body, misplaced
from roost.formats.jobfile.shorthands import TASK_SCALING_TYPES, rewrite, vocabulary
from roost.model import job
from roost.model.job.schema import Setting, Shape, label_of
from roost.model.problem import quoted

_STEPS_PER_BLOCK = 10


_STEPS_PER_ITEM = 8


class Decoder:
    def __init__(self, evaluator: Evaluator, report: Report) -> None:
        self._evaluator = evaluator
        self._report = report
        self._expander = Expander(evaluator, report)
        self._lost_blocks = False

    @property
    def lost_blocks(self) -> bool:
        """Whether a mistake kept a whole block out of the result."""
        return self._lost_blocks or self._expander.lost_blocks

    def decode(self, block: Block, scope: Scope) -> Placed:
        placed = self._block(job.Job, block, self._labels(job.Job, block), scope)
        placed.value.setdefault("Name", Placed(block.at, "".join(block.labels)))
        return placed

    def _labels(self, kind: type[job.Block], block: Block) -> Fields:
        label = label_of(kind)
        self._lost_blocks |= not check_labels(block, 1 if label else 0, self._report)
        return {label.json: Placed(block.at, "".join(block.labels))} if label else {}

    def _scaling_label(self, block: Block) -> Fields:
        if len(block.labels) == 1 and block.labels[0] in TASK_SCALING_TYPES:
            return {"Type": Placed(block.at, TASK_SCALING_TYPES[block.labels[0]])}
        self._lose(HclError('the label of a task\'s scaling block is "cpu" or "mem"', block.at))
        return {}

    def _lose(self, error: HclError) -> None:
        self._lost_blocks = True
        self._report.error(error)

    def _block(self, kind: type[job.Block], block: Block, labels: Fields, scope: Scope) -> Placed:
        self._evaluator.budget.spend(_STEPS_PER_BLOCK)
        fields: Fields = {}
        placed, known = Placed(block.at, fields), vocabulary(kind)
        for item, inner in self._expander.items(block.body, scope):
            setting = known.get(item.name)
            if setting is None or not _fits(item, setting):
                self._report.error(misplaced(item, a_block(block.name), known.keys()))
                self._lost_blocks |= isinstance(item, Block) or setting is not None
                placed.damaged = True
            elif setting.json in fields and not (setting.block and setting.shape is not Shape.ONE):
                message = f"{a_block(block.name)} can have {quoted(item.name)} only once"
                self._lose(HclError(message, item.at))
            elif isinstance(item, Attribute):
                placed.damaged |= not self._attribute(setting, item, inner, fields)
            elif setting.block:
                self._child(setting, setting.block, item, inner, fields)
            else:
                check_labels(item, 0, self._report)
                fields[setting.json] = self._map(setting.item, item, inner)
        placed.value = labels | fields
        for key, value in when_unset(kind).items():
            placed.value.setdefault(key, Placed(block.at, value, placed.damaged))
        rewrite(kind, placed, self._report)
        return placed

    def _evaluate(self, attribute: Attribute, scope: Scope) -> Value:
        value = self._evaluator.evaluate(attribute.value, scope)
        self._evaluator.budget.spend(size(value))
        return value

    def _attribute(self, setting: Setting, attribute: Attribute, scope: Scope, out: Fields) -> bool:
        """Whether it could be read."""
        with self._report.catching(attribute.at, attribute.name):
            if (value := self._evaluate(attribute, scope)) is not None:
                out[setting.json] = Placed(attribute.at, setting_value(setting, value))
            return True
        return False

    def _child(
        self, setting: Setting, kind: type[job.Block], block: Block, scope: Scope, out: Fields
    ) -> None:
        scales_task = setting.field == "scaling_policies"
        labels = self._scaling_label(block) if scales_task else self._labels(kind, block)
        child = self._block(kind, block, labels, scope)
        if setting.shape is Shape.ONE:
            out[setting.json] = child
        elif setting.shape is Shape.LIST:
            out.setdefault(setting.json, Placed(block.at, [])).value.append(child)
        else:
            label = "".join(block.labels)
            by_label = out.setdefault(setting.json, Placed(block.at, {})).value
            if label in by_label:
                message = f"{block.name} {quoted(label)} comes again below, so this one is ignored"
                self._report.warn(message, by_label[label].at)
            by_label[label] = child

    def _map(self, kind: type, block: Block, scope: Scope, depth: int = 0) -> Placed:
        """A map in block form, such as `env { ... }`. A free-form one may hold blocks too."""
        entries: Fields = {}
        placed = Placed(block.at, entries)
        attributes = {item.name for item in block.body if isinstance(item, Attribute)}
        for item, inner in self._expander.items(block.body, scope):
            if isinstance(item, Attribute):
                with self._report.catching(item.at, item.name):
                    entries[item.name] = Placed(item.at, self._entry(kind, item, inner))
                placed.damaged |= item.name not in entries
            elif kind is not object:
                message = f'{a_block(block.name)} holds no blocks; is "=" missing?'
                self._lose(HclError(message, item.at))
            elif item.name in attributes:
                self._lose(HclError(f"{quoted(item.name)} is set twice", item.at))
            else:
                blocks = entries.setdefault(item.name, Placed(item.at, []))
                blocks.value.append(self._free_block(item, inner, depth))
        return placed

    def _entry(self, kind: type, attribute: Attribute, scope: Scope) -> Any:
        value = self._evaluate(attribute, scope)
        if kind is object and isinstance(attribute.value, ObjectOf):
            return [free_form(value)]  # As in HCL 1, `a = {...}` is the same as `a {...}`.
        return CONVERTERS[kind](value)

    def _free_block(self, block: Block, scope: Scope, depth: int) -> Placed:
        """Each label wraps the block's body in one more object and list."""
        depth += 1 + len(block.labels)
        if depth > MAX_NESTING:
            raise too_deep(block.at)
        placed = self._map(object, block, scope, depth)
        for label in reversed(block.labels):
            placed = Placed(block.at, {label: Placed(block.at, [placed])})
        return placed


def _fits(item: Attribute | Block, setting: Setting) -> bool:
    """A map of values can be written either way."""
    if isinstance(item, Attribute):
        return setting.block is None
    return setting.block is not None or setting.shape is Shape.MAP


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
