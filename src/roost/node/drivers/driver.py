"""What the agent asks of a driver.

A driver runs nothing itself. The keeper runs its command, so that logs, signals and the survival of
the agent's death work alike for all of them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from roost.model.node import DriverStatus
from roost.node.folders import TaskFolders
from roost.runner.events import StartStage


class CannotStart(Exception):
    """Its text becomes a task event, so it says what the job's author can do."""

    def __init__(self, stage: StartStage, reason: str) -> None:
        super().__init__(reason)
        self.stage = stage


@dataclass(frozen=True)
class Account:
    name: str
    home: str
    uid: int
    gids: list[int]  # The primary group first.


@dataclass(frozen=True)
class Command:
    program: Path
    argv: list[str]
    work_dir: Path


class Driver(Protocol):
    def status(self) -> DriverStatus: ...

    def account(self, user: str) -> Account | None:
        """Whom the command runs as, given the task's `user`. None is the agent's own user."""

    def command(self, config: dict[str, Any], folders: TaskFolders) -> Command:
        """`config` is interpolated, and the folders exist. Runs on a thread, and may block."""
