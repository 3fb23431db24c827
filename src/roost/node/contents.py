"""Downloads the content of a project's files, for an allocation that mounts them."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

from roost.model.content import digest_of
from roost.node.drivers.driver import CannotStart
from roost.node.link.contact import Contact
from roost.node.link.errors import LinkError
from roost.runner.events import StartRun

_RETRY_S = 2


async def download(
    contact: Contact, start: StartRun, note: Callable[[str], None], digest: str
) -> bytes:
    """Waits for as long as no server can answer. Raises CannotStart."""
    query = {"namespace": start.job.namespace, "allocation": start.assignment.id}
    told = ""
    while True:
        try:
            reply = await contact.read(f"/v1/content/{digest}", query)
        except LinkError:
            cause = "the server cannot be reached"
        else:
            if reply.status == HTTPStatus.OK and digest_of(reply.body) == digest:
                return reply.body
            if reply.status == HTTPStatus.NOT_FOUND and reply.body.startswith(b"content "):
                reason = "The cluster does not have the project's files; deploy the stack again"
                raise CannotStart("Setup Failure", reason)
            cause = f"the server answered HTTP {reply.status}"
        if cause != told:
            note(f"Waiting for the project's files: {(told := cause)}")
        await asyncio.sleep(_RETRY_S)
