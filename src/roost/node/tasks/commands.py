"""Works out the commands that enter a running task."""

import asyncio
from collections.abc import Callable

from msgspec.structs import replace

from roost.model.container.settings import Asked, read_settings
from roost.model.job import Task
from roost.node.drivers.docker.commands import process_changes
from roost.node.drivers.docker.config import read_config
from roost.node.drivers.docker.driver import main_argv
from roost.node.drivers.driver import CannotStart
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.interpolation import Scope
from roost.node.tasks.task_exec import Command
from roost.runner.requests import Refused


class Commands:
    def __init__(self, images: ImageHolds) -> None:
        self._images = images

    async def worked_out(
        self,
        allocation_id: str,
        task: Task,
        scope: Callable[[], Scope],
        asked: Asked,
        as_main: bool,
    ) -> Command:
        """Raises Refused."""
        if not (as_main or asked != Asked(asked.argv)):
            return Command(asked.argv)
        if not task.runs_image or (image := self._images.held(allocation_id, task.name)) is None:
            raise Refused("only a task that runs an image can be entered as another user")
        try:
            argv = asked.argv
            if as_main:
                own = read_config(scope().fill_config(task.config), read_settings).process
                argv = tuple(main_argv(replace(own, command=argv or own.command), image.config))
            return Command(argv, await asyncio.to_thread(process_changes, asked, image))
        except CannotStart as error:
            raise Refused(str(error)) from None
