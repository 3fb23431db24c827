"""A job file's variables and locals, and where their values come from.

From weakest to strongest: the default, the environment, variable files in their order, `--var`.
Every value must fit the variable's type, even one that is overridden. Without a `type`, the
default's type is the variable's. Naming an undeclared variable is an error, except in the
environment, which other jobs share.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from graphlib import CycleError, TopologicalSorter

import msgspec

from roost.formats.hcl.conversion import (
    ANY,
    Type,
    as_bool,
    as_map,
    as_string,
    conversion_cost,
    convert,
    read_type,
    type_of,
)
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.evaluator import Evaluator, Namespace
from roost.formats.hcl.functions.encoding import from_json, unicode_text
from roost.formats.hcl.functions.signature import as_is
from roost.formats.hcl.parser import parse_expression
from roost.formats.hcl.source import Source
from roost.formats.hcl.syntax import Attribute, Block
from roost.formats.hcl.values import Value, size
from roost.formats.jobfile import json_text
from roost.formats.jobfile.report import Report
from roost.formats.jobfile.shapes import attributes_of, check_labels, fixed_body
from roost.model.cycles import cycles
from roost.model.problem import quoted

_ENVIRONMENT_PREFIXES = ("NOMAD_VAR_", "ROOST_VAR_")
_LONGEST_MESSAGE = 1000


_LONGEST_CYCLE_SHOWN = 12


class _Variable(msgspec.Struct):
    at: int
    type: Type | None = None
    validations: list[Block] = []
    broken: bool = False
    """An error was reported for it, so whatever uses it stays quiet."""


class Variables:
    """Declare them all, then assign from each source in order of strength, then `finish`."""

    def __init__(self, report: Report, evaluator: Evaluator) -> None:
        self._report = report
        self._evaluator = evaluator
        self._constants = Evaluator(evaluator.budget, constants_only=True)
        self._declared: dict[str, _Variable] = {}
        self._values: dict[str, Value] = {}

    def declare(self, block: Block) -> None:
        """A `variable "name" {}` block, or a `variables {}` block of names and defaults."""
        if block.name == "variables":
            for attribute in attributes_of(block, self._report):
                self._declare(attribute.name, attribute.at, {"default": attribute}, [])
        elif check_labels(block, 1, self._report):
            settings = ("type", "default", "description")
            given, validations = fixed_body(block, settings, "validation", self._report)
            self._declare(block.labels[0], block.at, given, validations)

    def _declare(
        self, name: str, at: int, given: Mapping[str, Attribute], validations: list[Block]
    ) -> None:
        if name in self._declared:
            self._report.error(HclError(f"the variable {quoted(name)} is declared twice", at))
            return
        variable = self._declared[name] = _Variable(at, validations=validations, broken=True)
        with self._report.catching(
            given["default"].at if "default" in given else at, f"variable {quoted(name)}"
        ):
            if "type" in given:
                variable.type = read_type(given["type"].value, self._evaluator.budget)
            if "default" in given:
                default = self._constants.evaluate(given["default"].value, {})
                variable.type = variable.type or type_of(default)
                self._store(name, default)
            variable.broken = False

    def _store(self, name: str, value: Value) -> None:
        wanted = self._declared[name].type or ANY
        self._evaluator.budget.spend(size(value) * conversion_cost(wanted))
        self._values[name] = convert(value, wanted)

    def assign_environment(self, environment: Mapping[str, str]) -> None:
        for prefix in _ENVIRONMENT_PREFIXES:
            for name in self._declared:
                if prefix + name in environment:
                    self._assign_text(name, environment[prefix + name], prefix + name)

    def assign_arguments(self, arguments: Mapping[str, str]) -> None:
        for name, text in arguments.items():
            self._assign_text(name, text, "--var")

    def _assign_text(self, name: str, text: str, origin: str) -> None:
        """A string or a number is taken as typed; a value of any other type is written in HCL."""

        def read() -> Value:
            wanted = self._declared[name].type
            if wanted is None or wanted.kind in ("string", "number"):
                return unicode_text(text)
            return self._constants.evaluate(parse_expression(unicode_text(text)), {})

        self._assign(name, read, Report(Source(origin, text, has_lines=False), self._report), None)

    def assign_file(self, name: str, content: bytes) -> None:
        report = Report.of_file(name, content, self._report)
        text = report.source.text
        if json_text.is_json(text):
            places = json_text.Places(text)
            with report.catching(None):
                for key, value in as_map(json_text.load(text, from_json)).items.items():
                    self._assign(key, partial(as_is, value), report, places.find((key,)))
            return
        for item in report.parse():
            if isinstance(item, Attribute):
                self._assign(
                    item.name, partial(self._constants.evaluate, item.value, {}), report, item.at
                )
            else:
                message = "a variable file holds only lines of name = value, and no blocks"
                report.error(HclError(message, item.at))

    def _assign(self, name: str, read: Callable[[], Value], report: Report, at: int | None) -> None:
        if not (variable := self._declared.get(name)):
            message = f"the job file declares no variable {quoted(name)}"
            report.error(HclError(message, at, name=name, choices=self._declared.keys()))
            return
        was_broken, variable.broken = variable.broken, True
        with report.catching(at, f"variable {quoted(name)}"):
            self._store(name, read())
            variable.broken = was_broken

    def finish(self) -> Namespace:
        """Checks that each variable has a value that passes its validations, and returns `var`."""
        namespace = Namespace("variable", self._declared.keys())
        for name, variable in self._declared.items():
            if name in self._values and not variable.broken:
                namespace.values[name] = self._values[name]
                continue
            namespace.failed.add(name)
            if not variable.broken:
                message = (
                    f"the variable {quoted(name)} has no value; give it a default, "
                    "or set it with --var, --var-file or the environment"
                )
                self._report.error(HclError(message, variable.at))
        for name, variable in self._declared.items():
            for validation in variable.validations:
                self._validate(name, validation, namespace)
        return namespace

    def _validate(self, name: str, block: Block, namespace: Namespace) -> None:
        check_labels(block, 0, self._report)
        given, _ = fixed_body(block, ("condition", "error_message"), None, self._report)
        scope = {"var": namespace}
        with self._report.catching(block.at, f"variable {quoted(name)}"):
            if len(given) < 2:
                raise HclError('a validation needs a "condition" and an "error_message"')
            if not as_bool(self._evaluator.evaluate(given["condition"].value, scope)):
                message = as_string(self._evaluator.evaluate(given["error_message"].value, scope))
                raise HclError(_one_line(message))


def _one_line(message: str) -> str:
    return "".join(filter(str.isprintable, " ".join(message[:_LONGEST_MESSAGE].split())))


def evaluate_locals(
    blocks: Iterable[Block], variables: Namespace, evaluator: Evaluator, report: Report
) -> Namespace:
    declared = _declarations(blocks, report)
    uses = {name: _uses(attribute, declared) for name, attribute in declared.items()}
    namespace = Namespace("local", declared.keys())
    scope = {"var": variables, "local": namespace}
    for name in _in_order(uses, declared):
        with report.catching(declared[name].at):
            namespace.values[name] = evaluator.evaluate(declared[name].value, scope)
        del uses[name]
        if name not in namespace.values:
            namespace.failed.add(name)
    # Each that is left uses another of them. Following just one names no local in two errors.
    for cycle in cycles(uses, lambda name: [next(used for used in uses[name] if used in uses)]):
        shown = [f"local.{name}" for name in (*cycle, cycle[0])[:_LONGEST_CYCLE_SHOWN]]
        message = f"locals depend on each other in a cycle: {' -> '.join(shown)}"
        report.error(HclError(message, declared[cycle[0]].at))
    namespace.failed.update(uses)
    return namespace


def _declarations(blocks: Iterable[Block], report: Report) -> dict[str, Attribute]:
    declared: dict[str, Attribute] = {}
    for block in blocks:
        for attribute in attributes_of(block, report):
            if earlier := declared.get(attribute.name):
                message = f"the local {quoted(earlier.name)} is set again below, so this is ignored"
                report.warn(message, earlier.at)
            declared[attribute.name] = attribute
    return declared


def _uses(attribute: Attribute, declared: Mapping[str, Attribute]) -> list[str]:
    keys = (each.keys[0] for each in attribute.references if each.name == "local" and each.keys)
    return list(dict.fromkeys(key for key in keys if isinstance(key, str) and key in declared))


def _in_order(uses: Mapping[str, list[str]], declared: Mapping[str, Attribute]) -> list[str]:
    """Leaves out the locals that wait on a cycle."""
    sorter = TopologicalSorter[str](dict.fromkeys(uses, ()))  # Ties go by the order in the file.
    for name, used in uses.items():
        sorter.add(name, *used)
    with suppress(CycleError):  # It still gives those that no cycle holds up.
        sorter.prepare()
    ready: deque[str] = deque()
    order: list[str] = []
    while sorter.is_active():
        for name in sorter.get_ready():
            # What `local[key]` uses is not known beforehand, so it goes as late as it can.
            unknown = any(r.name == "local" and not r.keys for r in declared[name].references)
            (ready.append if unknown else ready.appendleft)(name)
        order.append(ready.popleft())
        sorter.done(order[-1])
    return order
