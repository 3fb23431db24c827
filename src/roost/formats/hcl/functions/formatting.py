"""`format` and `formatlist`, whose verbs are those of Go's `printf`."""

import re
from decimal import Context as DecimalContext
from decimal import Decimal
from fractions import Fraction

from roost.formats.hcl.conversion import as_bool, as_number, as_string, as_whole_number
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.functions.signature import Context, Function, as_is
from roost.formats.hcl.functions.strings import BY_CHARACTER, characters
from roost.formats.hcl.limits import MAX_DIGITS, check_length
from roost.formats.hcl.numbers import Number, out_of_range, shortest_decimal
from roost.formats.hcl.values import Seq, Value, size, to_json
from roost.model.problem import quoted

_VERB = re.compile(
    r"%(?P<flags>[-+ #0]*)(?P<width>[0-9]*)(?:\.(?P<precision>[0-9]*))?"
    r"(?:\[(?P<position>[1-9][0-9]{0,8})\])?(?P<letter>.?)",
    re.DOTALL,
)
_PREFIXES = {"d": "", "b": "0b", "o": "0", "x": "0x", "X": "0X"}
# Every number is a sum of powers of two, so this many digits hold it exactly.
_EXACT = DecimalContext(prec=2000)
_STEPS_PER_VERB = 8


def _format(context: Context, template: str, *arguments: Value) -> str:
    last = highest = length = 0

    def fill(verb: re.Match[str]) -> str:
        nonlocal last, highest, length
        context.budget.spend(_STEPS_PER_VERB)
        if verb["letter"] == "%":
            return "%"
        last = int(verb["position"] or last + 1)
        highest = max(highest, last)
        if last > len(arguments):
            raise HclError(f"there is no value for {quoted(verb[0])}")
        context.budget.spend(size(arguments[last - 1]) * (BY_CHARACTER if verb[0][2:] else 1))
        text = _render(verb, arguments[last - 1])
        context.budget.spend(size(text))
        length += len(text)
        check_length(length)
        return text

    context.budget.spend(size(template))
    text = _VERB.sub(fill, template)
    if highest < len(arguments):
        raise HclError(f"there are {len(arguments)} values, but the format uses {highest}")
    return text


def _formatlist(context: Context, template: str, *arguments: Value) -> Seq:
    lengths = {len(argument.items) for argument in arguments if isinstance(argument, Seq)}
    if len(lengths) > 1:
        raise HclError("the lists differ in length")
    rows = (
        [argument.items[n] if isinstance(argument, Seq) else argument for argument in arguments]
        for n in range(lengths.pop() if lengths else 1)
    )
    context.budget.spend(len(arguments) * max(map(size, arguments), default=0))
    return Seq((_format(context, template, *row) for row in rows), "list")


def _count(digits: str) -> int:
    count = int(digits.lstrip("0")[:18] or 0)
    check_length(count)
    return count


def _render(verb: re.Match[str], value: Value) -> str:
    letter, flags, width = verb["letter"], verb["flags"], _count(verb["width"])
    precision = None if verb["precision"] is None else _count(verb["precision"])
    if letter == "t":
        return as_string(as_bool(value))
    if letter == "v":
        return _pad(to_json(value) if "#" in flags else _natural(value), flags, width)
    if letter in ("s", "q"):
        text = as_string(value)
        if precision:
            text = "".join(characters(text)[:precision])
        return _pad(text if letter == "s" else to_json(text), flags, width)
    if (precision or 0) > MAX_DIGITS:
        raise out_of_range()
    if letter in _PREFIXES:
        number: Number = as_whole_number(value)
        prefix = _PREFIXES[letter] if "#" in flags else ""
        digits = format(abs(number), letter).zfill(precision or 0)
        flags = flags if precision is None else flags.replace("0", "")
    elif letter and letter in "eEfgG":
        number, prefix = as_number(value), ""
        digits = _decimal(max(number, -number), letter, precision)
    else:
        raise HclError(f'{quoted(verb[0])} is not a format; write "%%" for a percent sign')
    sign = "-" if number < 0 else "+" if "+" in flags else " " if " " in flags else ""
    if "0" in flags and "-" not in flags:
        digits = digits.zfill(width - len(sign + prefix))
    return _pad(sign + prefix + digits, flags.replace("0", ""), width)


def _natural(value: Value) -> str:
    if isinstance(value, int | Fraction) and not isinstance(value, bool):
        return "-" * (value < 0) + _decimal(max(value, -value), "g", None)
    return value if isinstance(value, str) else to_json(value)


def _pad(text: str, flags: str, width: int) -> str:
    padding = ("0" if "0" in flags else " ") * (width and width - len(characters(text)))
    return text + padding if "-" in flags else padding + text


def _decimal(number: Number, letter: str, precision: int | None) -> str:
    exact = _EXACT.divide(number.numerator, number.denominator)
    places = 6 if precision is None else precision
    if letter == "f":
        return format(exact, f".{places}f")
    if letter in "eE":
        return _scientific(exact, places, letter)
    if precision is None:
        short = _EXACT.normalize(shortest_decimal(number))
    else:
        short = DecimalContext(prec=precision or 1).normalize(exact)
    if -4 <= short.adjusted() < (places or 1):
        return format(short, "f")
    return _scientific(short, len(short.as_tuple().digits) - 1, "e" if letter == "g" else "E")


def _scientific(number: Decimal, places: int, letter: str) -> str:
    digits, exponent = format(number, f".{places}e").split("e")
    return f"{digits}{letter}{int(exponent) if number else 0:+03d}"


FUNCTIONS = {
    "format": Function(_format, as_string, rest=as_is, takes_context=True),
    "formatlist": Function(_formatlist, as_string, rest=as_is, takes_context=True),
}
