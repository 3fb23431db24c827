"""Evaluates an expression that a job left for its node, such as `upper(meta.rack)`."""

from collections.abc import Callable
from typing import Any

from roost.formats.hcl.conversion import as_string
from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.evaluator import Evaluator
from roost.formats.hcl.expressions import ExpressionParser
from roost.formats.hcl.limits import MAX_NESTING, Budget, too_deep
from roost.formats.hcl.scanner import Scanner
from roost.formats.hcl.values import Map, Value


def evaluate_text(text: str, lookup: Callable[[str], str | None]) -> str | None:
    """None if it is no expression, has no reference, or has one that `lookup` does not know.

    Raises ValueError if it cannot be evaluated.
    """
    scanner = Scanner(text)
    parser = ExpressionParser(scanner)
    try:
        scanner.advance()
        expression = parser.expression()
        scanner.require("end")
    except (HclError, LimitExceeded):
        return None
    values = {(each.name, *each.keys): lookup(each.text) for each in parser.references}
    if scanner.errors or not values or None in values.values():
        return None
    if max(map(len, values)) > MAX_NESTING:
        raise ValueError(too_deep().message)
    try:
        return as_string(Evaluator(Budget()).evaluate(expression, _nested(values)))
    except (HclError, LimitExceeded) as error:
        raise ValueError(error.message) from None


def _nested(values: dict[tuple[Any, ...], Any]) -> dict[str, Value]:
    """From values by their paths to maps within maps."""
    below: dict[str, dict[tuple[Any, ...], Any]] = {}
    for (first, *rest), value in values.items():
        below.setdefault(str(first), {})[tuple(rest)] = value
    return {
        name: inside[()] if () in inside else Map(_nested(inside).items())
        for name, inside in below.items()
    }
