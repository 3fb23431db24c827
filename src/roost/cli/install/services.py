"""The two services, their files, and the text of their units."""

import sys
from pathlib import Path
from typing import NamedTuple

from roost.cli.command import Failure
from roost.model.problem import quoted

SETTINGS_FOLDER = Path("/etc/roost")
DATA_FOLDER = Path("/var/lib/roost")
SYSUSERS_FILE = Path("/etc/sysusers.d/roost.conf")
SERVER_USER = "roost"
HEADER = "# `roost install` replaces this file. To change the unit, use `systemctl edit`.\n"

_UNITS = Path(__file__).with_name("units")
_PACKAGED_PROGRAM = "/opt/roost/bin/roost"


class Service(NamedTuple):
    role: str  # The command that it runs.

    @property
    def unit(self) -> str:
        return f"roost-{self.role}.service"

    @property
    def unit_file(self) -> Path:
        return Path("/etc/systemd/system", self.unit)

    @property
    def settings_file(self) -> Path:
        return SETTINGS_FOLDER / f"{self.role}.toml"

    @property
    def usual_data_dir(self) -> Path:
        return DATA_FOLDER / self.role

    def unit_text(self, program: list[str]) -> str:
        packaged = (_UNITS / self.unit).read_text()
        return HEADER + packaged.replace(_PACKAGED_PROGRAM, " ".join(map(_unit_word, program)))


SERVER, NODE = Service("server"), Service("node")


def sysusers_text() -> str:
    return (_UNITS / "roost.sysusers").read_text()


def this_program() -> list[str]:
    """The command that runs this Roost, from any folder."""
    script = Path(sys.executable).with_name("roost")
    return [str(script)] if script.exists() else [sys.executable, "-P", "-m", "roost"]


def _unit_word(word: str) -> str:
    if not word.isprintable() or set(word) & set("\"'\\$"):
        raise Failure(f"systemd cannot run {quoted(word)}; install Roost in /opt/roost")
    escaped = word.replace("%", "%%")
    return f'"{escaped}"' if " " in word else escaped
