"""HCL's numbers: binary floating point with 512 significant bits, and no infinity.

A whole number is always an `int`, and any other a `Fraction`. Rounding as HCL does, and not more
exactly, makes `floor(x * 1.1)` and the digits of `1 / 3` the same as in Nomad.
"""

import math
import re
from bisect import bisect_left
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.limits import MAX_DIGITS
from roost.model.problem import quoted

Number = int | Fraction

_BITS = 512
_DECIMAL_DIGITS = 157  # enough to tell any two such numbers apart
_ALWAYS_EXACT = 1 << _BITS
_LARGEST = 10**MAX_DIGITS
_SMALLEST = Fraction(1, _LARGEST)
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?0*([0-9]+))?")


def rounded(exact: Number) -> Number:
    """The number nearest to an exact result."""
    if isinstance(exact, int) and abs(exact) <= _ALWAYS_EXACT:
        return exact
    if exact and not _SMALLEST <= max(exact, -exact) <= _LARGEST:
        raise out_of_range()
    nearest = _nearest(exact)
    return nearest.numerator if nearest.denominator == 1 else nearest


def _nearest(exact: Number) -> Fraction:
    shift = _BITS - exact.numerator.bit_length() + exact.denominator.bit_length()
    scale = Fraction(2) ** shift
    if abs(exact * scale) >= _ALWAYS_EXACT:
        scale /= 2
    return round(exact * scale) / scale


def out_of_range() -> LimitExceeded:
    return LimitExceeded(f"a number passes the limit of {MAX_DIGITS} digits")


@lru_cache(maxsize=1024)
def parse_number(text: str) -> Number:
    if len(text) < 20 and text.isascii() and text.isdigit():
        return int(text)
    if len(text) > 2 * MAX_DIGITS or not (match := _DECIMAL.fullmatch(text)):
        raise HclError(f"expected a number, not {quoted(text)}")
    if len(match[1] or "") > len(str(MAX_DIGITS)):
        raise out_of_range()
    return rounded(Fraction(Decimal(text)))


def from_float(value: float) -> Number:
    if math.isnan(value):
        raise HclError("the result is not a number")
    if math.isinf(value):
        raise out_of_range()
    return parse_number(repr(value))


def shortest_decimal(number: Number) -> Decimal:
    """The decimal with the fewest digits that reads back as `number`."""
    if isinstance(number, int) and abs(number) <= _ALWAYS_EXACT:
        return Decimal(number)
    likely = Decimal(repr(float(number)))
    if _nearest(Fraction(likely)) == number:
        return likely

    def with_digits(digits: int) -> Decimal:
        return Context(prec=digits).divide(number.numerator, number.denominator)

    def reads_back(digits: int) -> bool:
        return _nearest(Fraction(with_digits(digits))) == number

    return with_digits(bisect_left(range(_DECIMAL_DIGITS), True, lo=1, key=reads_back))


def format_number(number: Number) -> str:
    return format(shortest_decimal(number), "f")


def divide(left: Number, right: Number) -> Number:
    if right == 0:
        raise HclError("cannot divide by zero")
    return Fraction(left) / right


def remainder(left: Number, right: Number) -> Number:
    """It has the sign of `left`, unlike Python's."""
    if isinstance(left, int) and isinstance(right, int) and left >= 0 and right > 0:
        return left % right
    return left - rounded(right * math.trunc(rounded(divide(left, right))))
