"""What the agent asks of a driver.

A driver runs nothing itself. The keeper runs its command, so that logs, signals and the survival of
the agent's death work alike for all of them.
"""

import os
import pwd
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from roost.keeper.wire import Mount
from roost.model.job import Task
from roost.model.node import DriverStatus
from roost.model.problem import quoted
from roost.model.volume import VolumeLease
from roost.node.tasks.folders import TaskFolders
from roost.node.tasks.sandbox import Sandbox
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

    @property
    def owner(self) -> tuple[int, int]:
        return self.uid, self.gids[0]


def find_account(user: str) -> Account:
    """By name or number."""
    try:
        entry = pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, ValueError):
        raise CannotStart("Driver Failure", f"This node has no user {quoted(user)}") from None
    gids = [entry.pw_gid, *os.getgrouplist(entry.pw_name, entry.pw_gid)]
    return Account(entry.pw_name, entry.pw_dir, entry.pw_uid, list(dict.fromkeys(gids)))


@dataclass(frozen=True)
class View:
    """A task's surroundings, as the node or the task itself sees them."""

    folders: TaskFolders
    volumes: tuple[VolumeLease, ...]
    inherited: Mapping[str, str]


@dataclass(frozen=True)
class Setup:
    """A task that is ready to start: its settings are interpolated, and its folders exist."""

    task: Task
    env: dict[str, str]
    account: Account | None
    on_node: View
    sandbox: Sandbox | None

    def env_in(self, work_dir: Path) -> dict[str, str]:
        return self.env | {"PWD": self.task.env.get("PWD", str(work_dir))}


@dataclass(frozen=True)
class Command:
    """The fields are those of the keeper's `Start`."""

    program: Path
    argv: list[str]
    env: dict[str, str]
    work_dir: Path
    netns: str = ""
    files: dict[str, str] | None = None
    container: dict[str, Any] | None = None
    init: str = ""
    mounts: list[Mount] | None = None
    relay: str = ""
    holds_stdin: bool = False
    stops_main_alone: bool = False


class Offer(Protocol):
    def status(self) -> DriverStatus: ...


class Driver(Protocol):
    def account(self, user: str) -> Account | None:
        """Whom the command runs as, given the task's `user`. None is the agent's own user."""

    def view(self, task: Task, on_node: View) -> View:
        """What the task's variables are made from."""

    def command(self, setup: Setup) -> Command:
        """Runs on a thread, and may block."""
