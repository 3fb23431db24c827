"""Users' regular expressions. They are RE2's, as in Go, so none takes more than linear time."""

from typing import Any


def compile_regexp(pattern: str | bytes, max_bytes: int | None = None) -> Any:
    """Raises ValueError with the reason, which quotes nothing of the pattern."""
    import re2  # Few files need it, and it is slow to import.

    options = re2.Options()
    options.log_errors = False
    if max_bytes:
        options.max_mem = max_bytes
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        raise ValueError(error.args[0].partition(b":")[0].decode(errors="replace")) from None
