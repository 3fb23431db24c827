"""Evaluates `locals`, each after those that it uses, whatever their order in the file."""

from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.evaluator import Evaluator, Namespace
from roost.formats.hcl.syntax import Attribute, Block
from roost.formats.jobfile.report import Report
from roost.formats.jobfile.shapes import attributes_of
from roost.model.cycles import cycles
from roost.model.problem import quoted

_LONGEST_CYCLE_SHOWN = 12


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
