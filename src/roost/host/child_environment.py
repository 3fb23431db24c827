"""Which of a daemon's environment variables reach the programs that it starts.

A daemon's environment holds its token, and whatever else was set in the shell that started it. So a
child gets only the variables that are listed for it. A name in a list may hold `*`.
"""

import os
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

USUAL = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_*"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR"),
)
PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_PYTHON = ("PYTHON*", "LD_LIBRARY_PATH")  # How this interpreter found itself and its packages.
_OWN_SECRET = re.compile(r"(ROOST|NOMAD)_(.*_)?(TOKEN|PASSWORD|PASSPHRASE|KEY)")


def is_own_secret(name: str) -> bool:
    return bool(_OWN_SECRET.fullmatch(name))


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)


def child_environment(*more: str, environ: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The usual variables and those that `more` names, but never one of Roost's own secrets."""
    return {
        name: value
        for name, value in environ.items()
        if matches(name, (*USUAL, *more)) and not is_own_secret(name)
    }


def python_environment() -> dict[str, str]:
    """For a process of Roost's own."""
    return child_environment(*_PYTHON)
