"""Go's template language, with the functions that Nomad's `template` block offers.

Nothing here reads the world: a rendering gets all that it knows from its `Surroundings`.
"""

from roost.formats.templates.context import Missing, Query, Surroundings, TemplateError
from roost.formats.templates.evaluator import render
from roost.formats.templates.functions import why_not
from roost.formats.templates.parser import parse
from roost.formats.templates.syntax import Program

__all__ = [
    "Missing",
    "Program",
    "Query",
    "Surroundings",
    "TemplateError",
    "check_template",
    "parse",
    "render",
]

_MOST_PROBLEMS = 20


def check_template(text: str, left: str = "{{", right: str = "}}") -> list[tuple[int, str]]:
    """Lines and messages: of the first syntax error, or else of each function that is unusable."""
    try:
        program = parse(text, left, right)
    except TemplateError as error:
        return [(error.line, error.message)]
    problems: dict[str, tuple[int, str]] = {}
    for function in program.functions:
        if function.name not in problems and (reason := why_not(function.name)):
            problems[function.name] = function.line, reason
            if len(problems) == _MOST_PROBLEMS:
                break
    return list(problems.values())
