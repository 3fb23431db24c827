"""A file's text. How it was saved (byte-order mark, UTF-16, line ends) changes nothing."""

import codecs
from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.limits import MAX_FILE_BYTES

# UTF-32's marks come first, since one of them starts with one of UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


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

    def __init__(self, encoding: str, before: str) -> None:
        super().__init__(f"this is not {encoding.upper()} text; save it as UTF-8", len(before))
        self.before = before


def decode(content: bytes) -> str:
    if len(content) > MAX_FILE_BYTES:
        raise LimitExceeded(f"the file passes the size limit of {MAX_FILE_BYTES:,} bytes")
    encoding = _encoding(content)
    try:
        return _plain(content.decode(encoding))
    except UnicodeDecodeError as error:
        raise Undecodable(encoding, _plain(content[: error.start].decode(encoding))) from None


def skim(content: bytes) -> str:
    """Good enough to tell a file's kind by, even if it is cut short or damaged."""
    return _plain(content.decode(_encoding(content), "replace"))


def _encoding(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte of the first character, which is ASCII.
    return {0: "utf-16-be", 1: "utf-16-le"}.get(content.find(0, 0, 2), "utf-8")


def _plain(text: str) -> str:
    text = text.lstrip("\ufeff")
    return text.replace("\r\n" if "\n" in text else "\r", "\n")
