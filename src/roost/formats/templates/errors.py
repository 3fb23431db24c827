"""What can go wrong in a template."""


class TemplateError(Exception):
    """A mistake in a template or its data. `line` is 0 until the place is known."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.message, self.line = message, line

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}" if self.line else self.message
