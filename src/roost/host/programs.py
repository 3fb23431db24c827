"""Finds and runs the machine's administrative programs, which a user's PATH often lacks."""

import os
import shutil
import subprocess

from roost.host.child_environment import child_environment

_TIMEOUT_S = 60


def program(name: str) -> str | None:
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def run(name: str, *arguments: str, text: str = "") -> str:
    """Returns its output, untranslated. Raises OSError."""
    try:
        done = subprocess.run(
            [program(name) or name, *arguments],
            env=child_environment() | {"LC_ALL": "C.UTF-8", "LANGUAGE": ""},
            input=text,
            capture_output=True,
            text=True,
            timeout=_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{name} did not finish in {_TIMEOUT_S} s") from None
    if done.returncode:
        complaint = done.stderr.strip().partition("\n")[0].rpartition("Error: ")[2]
        raise OSError(f"{name} failed: {complaint}")
    return done.stdout
