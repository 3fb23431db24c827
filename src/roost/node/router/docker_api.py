"""Stands in for Docker's socket to one task, a stack's own Traefik. It only lists, from a copy.

The socket's folder is mounted, and not the socket, so that the next agent can listen there again.
"""

import asyncio
import json
import logging
import os
import re
import socket
import stat
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import msgspec
from aiohttp import web

from roost.model.catalogue import LabelledReplica
from roost.node.link.contact import Contact
from roost.node.link.errors import LinkError
from roost.node.router import docker_views as views
from roost.node.tasks.folders import opened_folder

log = logging.getLogger(__name__)

_REST_S, _RETRY_S = 0.1, 1
_EVENT = b'{"Type": "container", "Action": "start"}\n'  # Any such makes Traefik list them again.


class DockerApi:
    def __init__(self, contact: Contact, allocation_id: str) -> None:
        self._contact, self._path = contact, f"/internal/containers/{allocation_id}"
        self._replicas: dict[str, LabelledReplica] = {}
        self._known, self._changed = asyncio.Event(), asyncio.Condition()
        self._changes = 0

    async def serve(self, path: Path, lives: Callable[[], bool]) -> None:
        """For as long as the allocation lives."""
        runner = web.ServerRunner(
            web.Server(self._answer, access_log=None, handler_cancellation=True),
            shutdown_timeout=0.1,
        )
        await runner.setup()
        try:
            await web.SockSite(runner, _listener(path)).start()
            await self._follow(lives)
        except OSError as error:
            log.warning("cannot stand in for Docker's socket: %s", error)
        finally:
            await runner.cleanup()

    async def _follow(self, lives: Callable[[], bool]) -> None:
        index = "0"
        while lives():
            try:
                reply = await self._contact.read(self._path, {"index": index, "wait": "10s"})
            except LinkError:
                reply = None
            if reply is None or reply.status != HTTPStatus.OK:
                index = "0"
                await asyncio.sleep(_RETRY_S)
                continue
            listed = msgspec.json.decode(reply.body, type=list[LabelledReplica])
            index, replicas = reply.news_index or "0", {each.id: each for each in listed}
            self._known.set()
            if replicas != self._replicas:
                self._replicas, self._changes = replicas, self._changes + 1
                async with self._changed:
                    self._changed.notify_all()
            await asyncio.sleep(_REST_S)

    async def _answer(self, request: web.BaseRequest) -> web.StreamResponse:
        path = re.sub(r"^/v[0-9.]+", "", request.path)
        if request.method in ("GET", "HEAD") and path == "/_ping":
            return web.Response(text="OK", headers={"Api-Version": views.API_VERSION})
        if request.method == "GET" and path == "/events":
            return await self._events(request)
        await self._known.wait()  # An empty list would take every route away.
        found = self._document(path, request) if request.method == "GET" else None
        if found is None:
            refusal = {"message": "Roost lists only what Traefik needs to know"}
            return web.json_response(refusal, status=HTTPStatus.NOT_FOUND)
        return web.json_response(found)

    def _document(self, path: str, request: web.BaseRequest) -> object:
        replicas = self._replicas.values()
        match path.strip("/").split("/"):
            case ["version"]:
                return views.VERSION
            case ["containers", "json"]:
                return [{"Id": each} for each in self._replicas]
            case ["containers", id, "json"] if id in self._replicas:
                return views.container(self._replicas[id])
            case ["services"]:
                return views.services(replicas)
            case ["networks"]:
                return views.networks(replicas)
            case ["tasks"]:
                with suppress(ValueError, TypeError, KeyError):
                    return views.tasks(replicas, [*json.loads(request.query["filters"])["service"]])
        return None

    async def _events(self, request: web.BaseRequest) -> web.StreamResponse:
        """The first is at once, for what changed since the caller's list."""
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        with suppress(ConnectionError):
            while True:
                told = self._changes
                await response.write(_EVENT)
                async with self._changed:
                    while self._changes == told:
                        await self._changed.wait()
        return response


def _listener(path: Path) -> socket.socket:
    """The task can write in that folder, so no link is followed. Raises OSError."""
    listener = socket.socket(socket.AF_UNIX)
    with opened_folder(path.parent) as folder:
        with suppress(FileNotFoundError):
            os.unlink(path.name, dir_fd=folder)
        listener.bind(f"/proc/self/fd/{folder}/{path.name}")
        made = os.open(path.name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        if stat.S_ISSOCK(os.fstat(made).st_mode):
            Path(f"/proc/self/fd/{made}").chmod(0o666)  # For whichever user the task has.
    finally:
        os.close(made)
    return listener
