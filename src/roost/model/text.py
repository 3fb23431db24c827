"""Turns a user's file into text. How it was saved (encoding, line ends) changes nothing."""

import json


class NotText(ValueError):
    def __init__(self, encoding: str, before: str) -> None:
        super().__init__(f"this is not {encoding.upper()} text; save it as UTF-8")
        self.before = before
        """The text up to the first bad byte."""
        self.line = before.count("\n") + 1


def decode(content: bytes, errors: str = "strict") -> str:
    """From UTF-8, UTF-16 or UTF-32, with or without a byte-order mark. Raises NotText."""
    try:
        text = content.decode(json.detect_encoding(content), errors).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        raise NotText(error.encoding, decode(error.object[: error.start], "ignore")) from None
    return text.replace("\r\n" if "\n" in text else "\r", "\n")


def is_unicode(text: str) -> bool:
    """Python keeps the bytes of an argument, a variable or a URL that are not UTF-8 as surrogates.

    Such text cannot be stored or sent, and to replace them would make two names one.
    """
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True
