"""The reasons for which a test may skip. `--fail-on-skip` knows them by their first words."""

import os
import re
import shutil

import pytest

_REASON = re.compile(r"(?:Skipped: )?needs (?:(root)\b|`(\S+)`)")


def require_root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def require_programs(*programs):
    """Of several in one string, any will do."""
    for choices in map(str.split, programs):
        if not any(map(shutil.which, choices)):
            pytest.skip(f"needs {' or '.join(f'`{each}`' for each in choices)} on PATH")


def lack_behind(reason):
    """What a skipped test lacked: "root", a program, or None if it skipped for another reason."""
    match = _REASON.match(reason)
    return match and (match[1] or match[2])
