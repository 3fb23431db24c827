"""A file's text, and the lines of places in it."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.limits import MAX_FILE_BYTES
from roost.model import text


class Source:
    """Text with a name. One that is no file, such as an argument, has no lines to speak of."""

    def __init__(self, name: str, text: str, *, has_lines: bool = True) -> None:
        self._has_lines = has_lines
        self.name = name
        self.text = text

    def line(self, at: int | None) -> int:
        """The line of an offset, counted from 1, or 0 for no offset."""
        return 0 if at is None or not self._has_lines else bisect_right(self._line_starts, at)

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n")[:-1])]


class Undecodable(HclError):
    """Bytes that are no text. `before` is the text up to them, which gives their line."""

    def __init__(self, error: text.NotText) -> None:
        super().__init__(str(error), len(error.before))
        self.before = error.before


def decode(content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise LimitExceeded(f"the file passes the size limit of {MAX_FILE_BYTES:,} bytes")
    try:
        return text.decode(content)
    except text.NotText as error:
        raise Undecodable(error) from None
