"""What reading HCL can raise. Any other exception is a bug."""

from collections.abc import Collection


class HclError(Exception):
    """A mistake in the input.

    `at` is an offset into the source. Code that sees only values leaves it out, and the evaluator
    fills it in. A wrong name comes with the `choices` that were open, so that whoever reports the
    error can suggest one: `try` discards most such errors, and must not pay for the search.
    """

    def __init__(
        self, message: str, at: int | None = None, *, name: str = "", choices: Collection[str] = ()
    ) -> None:
        super().__init__(message)
        self.message = message
        self.at = at
        self.name = name
        self.choices = choices


class LimitExceeded(Exception):
    """The input asks for too much. Not an `HclError`, because nothing may catch it and carry on."""

    def __init__(self, message: str, at: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.at = at


class AlreadyReported(Exception):
    """An expression needs something whose own error is known, so it has nothing to add."""
