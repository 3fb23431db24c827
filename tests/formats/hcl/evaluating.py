"""Evaluates an expression from its text."""

import json

from roost.formats.hcl.evaluator import Evaluator
from roost.formats.hcl.limits import Budget
from roost.formats.hcl.parser import parse_expression
from roost.formats.hcl.values import to_json


def evaluate(text, folder=None, **scope):
    return Evaluator(Budget(), folder).evaluate(parse_expression(text), scope)


def result_of(text, folder=None, **scope):
    """The value as plain Python."""
    return json.loads(to_json(evaluate(text, folder, **scope)))
