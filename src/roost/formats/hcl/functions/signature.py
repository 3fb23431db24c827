"""How a function declares its arguments, and what a call costs."""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import msgspec

from roost.formats.hcl.errors import HclError
from roost.formats.hcl.limits import Budget
from roost.formats.hcl.values import Value, normalized, size

Parameter = Callable[[Value], Any]
"""Converts an argument to what the function works with, such as `as_string`."""

_STEPS_PER_CALL = 3


class Context(msgspec.Struct, frozen=True):
    budget: Budget
    folder: Path | None


def as_is(value: Value) -> Value:
    return value


class Function:
    """`parameters` are required, `optional` ones follow, and `rest` takes any further arguments.

    A call costs `cost` steps for each element of its arguments and of its result. A function that
    only picks out a part of its argument has a cost of 0.
    """

    def __init__(
        self,
        run: Callable[..., Value],
        *parameters: Parameter,
        optional: Sequence[Parameter] = (),
        rest: Parameter | None = None,
        cost: int = 1,
        takes_context: bool = False,
    ) -> None:
        self._run = run
        self._required = len(parameters)
        self._parameters = (*parameters, *optional)
        self._rest = rest
        self._cost = cost
        self._takes_context = takes_context

    def call(self, arguments: Sequence[Value], context: Context) -> Value:
        context.budget.spend(
            _STEPS_PER_CALL + len(arguments) + self._cost * sum(map(size, arguments))
        )
        self._check_count(len(arguments))
        converted = self._convert(arguments)
        result = self._run(context, *converted) if self._takes_context else self._run(*converted)
        if not self._cost:
            return result
        context.budget.spend(size(result))
        return normalized(result) if isinstance(result, str) else result

    def _check_count(self, given: int) -> None:
        least, most = self._required, len(self._parameters)
        if given >= least and (self._rest or given <= most):
            return
        wanted = (
            f"{least} or more" if self._rest else f"{least} to {most}" if most > least else most
        )
        raise HclError(f"takes {wanted} argument{'' if wanted == 1 else 's'}, not {given}")

    def _convert(self, arguments: Sequence[Value]) -> list[Any]:
        converted: list[Any] = []
        parameters = chain(self._parameters, repeat(self._rest or as_is))
        for argument, parameter in zip(arguments, parameters, strict=False):
            try:
                converted.append(parameter(argument))
            except HclError as error:
                raise HclError(f"argument {len(converted) + 1}: {error.message}") from None
        return converted
