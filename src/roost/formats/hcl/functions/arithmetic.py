"""Functions of numbers. `log` and `pow` work in 64-bit floating point, as Nomad's do."""

import math
import string

from roost.formats.hcl.conversion import as_integer, as_number, as_string
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Function
from roost.formats.hcl.numbers import Number, from_float, out_of_range, rounded
from roost.model.problem import quoted

_DIGITS = string.digits + string.ascii_lowercase + string.ascii_uppercase
_CASELESS_BASES = 36


def _log(number: Number, base: Number) -> Number:
    if number <= 0 or base <= 0 or float(base) == 1:
        raise HclError("the number and the base must be above 0, and the base cannot be 1")
    return from_float(math.log(number) / math.log(base))


def _pow(number: Number, power: Number) -> Number:
    try:
        return from_float(math.pow(number, power))
    except OverflowError:
        raise out_of_range() from None
    except ValueError:
        raise HclError("the result is not a real number") from None


def _parseint(text: str, base: int) -> Number:
    if not 2 <= base <= len(_DIGITS):
        raise HclError(f"the base must be from 2 to {len(_DIGITS)}")
    digits = text[1:] if text.startswith(("+", "-")) else text
    if base <= _CASELESS_BASES and digits.isascii():
        digits = digits.lower()
    if not digits or digits.strip(_DIGITS[:base]):
        raise HclError(f"{quoted(text)} is not a whole number in base {base}")
    total: Number = 0
    for digit in digits.lstrip("0"):
        total = rounded(total * base + _DIGITS.index(digit))
    return -total if text.startswith("-") else total


FUNCTIONS = {
    "abs": Function(abs, as_number),
    "ceil": Function(math.ceil, as_number),
    "floor": Function(math.floor, as_number),
    "log": Function(_log, as_number, as_number, cost=10),
    "max": Function(lambda *numbers: max(numbers), as_number, rest=as_number),
    "min": Function(lambda *numbers: min(numbers), as_number, rest=as_number),
    "parseint": Function(_parseint, as_string, as_integer, cost=20),
    "pow": Function(_pow, as_number, as_number, cost=10),
    "signum": Function(lambda number: (number > 0) - (number < 0), as_number),
}
