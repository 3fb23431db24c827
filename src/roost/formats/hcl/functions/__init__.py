"""The functions that a job file can call: those of Nomad, under the same names.

Each module has a table of them, `FUNCTIONS`. Most files call none, so the tables load on first use.
"""

import functools

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Context, Function
from roost.formats.hcl.values import Value
from roost.model.problem import quoted

SPECIAL_FORMS = ("can", "convert", "try")
"""These take expressions and not values, so they are part of the evaluator."""


@functools.cache
def all_functions() -> dict[str, Function]:
    from roost.formats.hcl.functions import (
        arithmetic,
        collections,
        crypto,
        dates,
        encoding,
        files,
        formatting,
        networks,
        strings,
        yaml,
    )

    modules = (
        *(arithmetic, collections, crypto, dates, encoding),
        *(files, formatting, networks, strings, yaml),
    )
    return {name: function for module in modules for name, function in module.FUNCTIONS.items()}


def call_function(name: str, arguments: list[Value], context: Context) -> Value:
    functions = all_functions()
    if name not in functions:
        choices = (*functions, *SPECIAL_FORMS)
        raise HclError(f"no function {quoted(name)}", name=name, choices=choices)
    try:
        return functions[name].call(arguments, context)
    except HclError as error:
        error.message = f"{name}(): {error.message}"
        raise
