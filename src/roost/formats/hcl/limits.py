"""Bounds on what a file may cost. They count work, not time, so every machine decides alike."""

from roost.formats.hcl.errors import LimitExceeded

MAX_FILE_BYTES = 4 * 1024 * 1024
MAX_TOKENS = 400_000
MAX_NAME_LENGTH = 1000

# Of blocks and expressions together, and of values. It keeps all recursion within Python's stack.
MAX_NESTING = 64

# A value's size is its number of elements, with a string counting one for each so many characters.
CHARACTERS_PER_ELEMENT = 32
MAX_VALUE_SIZE = 250_000
MAX_STRING_LENGTH = MAX_VALUE_SIZE * CHARACTERS_PER_ELEMENT

MAX_RANGE = 50_000

# On either side of the decimal point.
MAX_DIGITS = 300

# A step is about a microsecond: one operation, or one element handled.
MAX_STEPS = 1_000_000


class Budget:
    """The steps left for one job file, together with its variables."""

    __slots__ = ("_left",)

    def __init__(self) -> None:
        self._left = MAX_STEPS

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise LimitExceeded(f"evaluating this file passes the limit of {MAX_STEPS:,} steps")


def check_length(characters: int) -> None:
    """Call before building a string that may be much longer than its ingredients."""
    if characters > MAX_STRING_LENGTH:
        raise LimitExceeded(f"a string passes the limit of {MAX_STRING_LENGTH:,} characters")


def too_deep(at: int | None = None) -> LimitExceeded:
    return LimitExceeded(f"nesting passes the limit of {MAX_NESTING} levels", at)
