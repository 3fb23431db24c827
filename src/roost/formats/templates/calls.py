"""Calls a template's function, which is a plain Python function.

Its signature is its contract. Arguments are counted, and those annotated `str`, `int`, `bool`,
`list[...]` or `dict[...]` are checked. A first parameter named `context` is given the `Context`.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType
from typing import Any, get_origin

from roost.formats.templates.context import Context, TemplateError
from roost.formats.templates.values import ITEM_BYTES, kind_of, weigh, wrapped

Functions = dict[str, Callable[..., Any]]

_KINDS = {str: "string", int: "int", bool: "bool", list: "list", dict: "map"}
_BYTES_PER_STEP = 4 * ITEM_BYTES


@dataclass(frozen=True)
class _Signature:
    takes_context: bool
    kinds: tuple[str | None, ...]
    required: int
    variadic: bool


def call(name: str, function: Callable[..., Any], arguments: list[Any], context: Context) -> Any:
    signature = _signature(function.__code__, tuple(function.__annotations__.items()))
    most = len(signature.kinds)
    least = signature.required - len(function.__defaults__ or ())
    if len(arguments) < least or (len(arguments) > most and not signature.variadic):
        wanted = f"{least} or more" if signature.variadic else f"{least} to {most}"
        wanted = str(least) if least == most and not signature.variadic else wanted
        raise TemplateError(f"{name} takes {wanted} argument(s), and is given {len(arguments)}")
    for position, argument in enumerate(arguments):
        kind = signature.kinds[min(position, most - 1)]
        if kind and kind != kind_of(argument):
            raise TemplateError(
                f"argument {position + 1} of {name} should be of type {kind}, "
                f"not {kind_of(argument)}"
            )
        if kind == "string":
            arguments[position] = str(argument)  # An `Item` loses its own idea of truth.
    try:
        # `index` and `len` take no longer for a large list or map, and loops call them on one.
        if name not in ("index", "len") or isinstance(arguments[0], str):
            context.spend(weigh(arguments) // _BYTES_PER_STEP)
        result = function(context, *arguments) if signature.takes_context else function(*arguments)
        context.spend(1 + weigh(result) // _BYTES_PER_STEP)
    except TemplateError as error:
        raise TemplateError(f"{name}: {error.message}", error.line) from None
    except ZeroDivisionError:
        raise TemplateError(f"{name}: division by zero") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        # Python's own message may quote a secret.
        kinds = ", ".join(map(kind_of, arguments))
        raise TemplateError(
            f"{name} cannot work with the values that it is given ({kinds})"
        ) from None
    return wrapped(result) if type(result) is int else result


@lru_cache(maxsize=1024)
def _signature(code: CodeType, annotations: tuple[tuple[str, Any], ...]) -> _Signature:
    """From the code, which all the closures of one definition share."""
    variadic = bool(code.co_flags & inspect.CO_VARARGS)
    names = code.co_varnames[: code.co_argcount + variadic]
    names = names[names[:1] == ("self",) :]
    takes_context = names[:1] == ("context",)
    types = [dict(annotations).get(name, Any) for name in names[takes_context:]]
    kinds = tuple(_KINDS.get(get_origin(each) or each) for each in types)
    return _Signature(takes_context, kinds, len(kinds) - variadic, variadic)
