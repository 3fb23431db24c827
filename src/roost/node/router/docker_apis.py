"""Keeps a stand-in for Docker's socket for each task that mounts one."""

import asyncio
from collections.abc import Mapping
from pathlib import PurePath

from roost.model.binds import mounts_of_task
from roost.node.link.contact import Contact
from roost.node.tasks.folders import AllocationFolders
from roost.runner.records import AllocationRecord


class DockerApis:
    def __init__(
        self, contact: Contact, folders: AllocationFolders, records: Mapping[str, AllocationRecord]
    ) -> None:
        self._contact, self._folders, self._records = contact, folders, records
        self._serving: dict[tuple[str, str], asyncio.Task[None]] = {}

    def ensure(self, allocation: AllocationRecord) -> None:
        """Call once a task of it has started, or has been found running."""
        for task, record in allocation.members:
            key = allocation.id, task.name
            sockets = (each for each in mounts_of_task(task) if each.kind == "docker-api")
            if record.run and key not in self._serving and (mount := next(sockets, None)):
                self._serving[key] = asyncio.create_task(self._serve(*key, mount.target))

    def cancel(self) -> None:
        for each in self._serving.values():
            each.cancel()

    async def _serve(self, id: str, task: str, target: str) -> None:
        from roost.node.router.docker_api import DockerApi  # Most nodes never load a web server.

        def lives() -> bool:
            return id in self._records and not self._records[id].has_ended

        try:
            folder = self._folders.of_task(id, task).make_docker_api()
            await DockerApi(self._contact, id).serve(folder / PurePath(target).name, lives)
        finally:
            del self._serving[id, task]
