"""Fetches the images that the runner asks for, and tells how that goes in task events.

The agent imports this at its first image.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus

from roost.host.errors import StartupError
from roost.model.built_image import built_id
from roost.model.problem import quoted
from roost.node.drivers.docker import image_request
from roost.node.drivers.driver import CannotStart
from roost.node.images import Image, ImageError, ImageRequest, Progress
from roost.node.images.request import Login, Servers
from roost.node.link.contact import Contact
from roost.node.link.errors import LinkError
from roost.node.tasks.image_holds import ImageHolds
from roost.node.tasks.launch import START_ERRORS, start_failure
from roost.node.tasks.preparation import Preparer
from roost.node.tasks.signals import signal_name
from roost.runner.events import Event, ImageFailed, ImageFetched, ImageNews, Note, StartRun
from roost.runner.images import IMAGE_SETTINGS
from roost.runner.records import ImageCheck, ImageFacts

log = logging.getLogger(__name__)

# Each event is a write on the node, and a commit on the server.
_PROGRESS_EVERY_S = 2.0


class Pulls:
    def __init__(
        self, holds: ImageHolds, preparer: Preparer, contact: Contact, tell: Callable[[Event], None]
    ) -> None:
        self._holds, self._preparer, self._contact, self._tell = holds, preparer, contact, tell
        self._work: dict[tuple[str, str], asyncio.Task[None]] = {}  # By allocation and task.

    def begin(self, start: StartRun) -> None:
        self._work[start.assignment.id, start.task.name] = asyncio.create_task(self._answer(start))

    def cancel(self, allocation_id: str, task: str) -> None:
        if work := self._work.pop((allocation_id, task), None):
            work.cancel()

    async def close(self) -> None:
        """Returns when no download is left running."""
        work, self._work = list(self._work.values()), {}
        for each in work:
            each.cancel()
        await asyncio.gather(*work, return_exceptions=True)

    async def _answer(self, start: StartRun) -> None:
        subject = start.assignment.id, start.task.name
        news: ImageNews
        try:
            news = ImageFetched(*subject, facts_of(await self._fetch(start)))
        except ImageError as error:
            news = ImageFailed(*subject, _sentence(str(error)), error.transient)
        except StartupError as error:
            news = ImageFailed(*subject, f"The node cannot keep images: {error}", transient=True)
        except START_ERRORS as error:
            failure = start_failure(start.run, error)
            news = ImageFailed(*subject, failure.reason, failure.transient, failure.stage)
        except Exception as error:  # One task's surprise must not leave it waiting for ever.
            log.exception("cannot fetch the image of the task %r of %s", *reversed(subject))
            news = ImageFailed(*subject, f"Cannot fetch the image: {error!r}")
        if self._work.get(subject) is asyncio.current_task():
            del self._work[subject]
            self._tell(news)

    async def _fetch(self, start: StartRun) -> Image:
        request = await self._request(start)
        told_stage, told_s = "", 0.0

        def progress(now: Progress) -> None:
            nonlocal told_stage, told_s
            if now.stage != told_stage or time.monotonic() >= told_s + _PROGRESS_EVERY_S:
                told_stage, told_s = now.stage, time.monotonic()
                self._note(start, str(now))

        began_s = time.monotonic()
        image = await self._holds.fetch(start.assignment.id, start.task.name, request, progress)
        took = f"Fetched {request.name} in {time.monotonic() - began_s:.1f}s" if told_stage else ""
        if message := "; ".join(filter(None, (took, image.note))):
            self._note(start, _sentence(message))
        return image

    async def _request(self, start: StartRun) -> ImageRequest:
        # Until it has a run the task gets no folders, which would take its predecessor's disk.
        preparer = self._preparer
        scope = await preparer.task_scope(start) if start.run else preparer.early_scope(start)
        config = start.task.config
        filled = {
            name: scope.fill_config(config[name]) for name in IMAGE_SETTINGS if name in config
        }
        request = await asyncio.to_thread(image_request, config | filled, preparer.folders(start))
        if built_id(request.name):
            space = start.job.namespace
            # As a login, the namespace keeps the node's copy from another that knows the digest.
            servers, login = Servers(space, partial(self._read, start)), Login(space)
            return replace(request, servers=servers, login=login, force_pull=False)
        return replace(request, digest=start.task.image_digest)

    async def _read(self, start: StartRun, path: str, offset: int) -> bytes:
        query = {"namespace": start.job.namespace, "allocation": start.assignment.id}
        try:
            reply = await self._contact.read(path, query | {"offset": str(offset)})
        except LinkError:
            raise ImageError("the server cannot be reached", transient=True) from None
        if reply.status == HTTPStatus.NOT_FOUND:
            raise ImageError("the cluster does not have it; deploy the stack again")
        if reply.status != HTTPStatus.OK:
            raise ImageError(reply.body[:200].decode(errors="replace"), transient=True)
        return reply.body

    def _note(self, start: StartRun, message: str) -> None:
        self._tell(
            Note(start.assignment.id, (start.task.name,), "Driver", message, supersedes=True)
        )


def facts_of(image: Image) -> ImageFacts:
    """Raises CannotStart."""
    config, usual = image.config, ImageFacts()
    check = usual.healthcheck
    if given := config.healthcheck:
        check = ImageCheck(**{name: getattr(given, name) for name in check.__struct_fields__})
    stop_signal = signal_name(config.stop_signal or usual.stop_signal)
    if stop_signal is None:
        reason = f"The image's stop signal {quoted(config.stop_signal)} is no signal of this node's"
        raise CannotStart("Driver Failure", reason)
    shell = config.shell or usual.shell
    return ImageFacts(stop_signal, check, shell, image.digest, config.lowest_port)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
