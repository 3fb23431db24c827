"""Keeps DATA_DIR/router, which the proxy's task has mounted, up to date with the node's view.

The proxy needs nothing else, so it serves and restarts while the agent or the server is away. A
change counts as applied only once the proxy shows its mark, so no replica stops while it is in use.
"""

import asyncio
import hashlib
import logging
import re
from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from roost.host.data_folder import write_secret
from roost.model.overlay import Overlay
from roost.model.routing.records import ROUTER_FOLDER
from roost.model.routing.site import CertificateEntry
from roost.node.link.contact import Contact
from roost.node.link.errors import LinkError
from roost.node.router.configuration import CHALLENGES, MARK_HOST, configuration

log = logging.getLogger(__name__)

_LOOK_S, _PATIENCE_S, _RETRY_S = 0.005, 3, 2
_TOKEN = re.compile("[A-Za-z0-9_-]{16,256}")


class Router:
    def __init__(self, folder: Path, contact: Contact) -> None:
        self._folder, self._contact = folder, contact
        self._view: Overlay | None = None
        self._written = b""
        self._writing = asyncio.Lock()
        self._fetching: asyncio.Task[None] | None = None
        self._challenges: web.ServerRunner | None = None

    async def apply(self, view: Overlay) -> None:
        """Raises OSError."""
        self._view = view
        await self._write()
        if self._lacking() and not (self._fetching and not self._fetching.done()):
            self._fetching = asyncio.create_task(self._fetch())

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
        if self._challenges:
            await self._challenges.cleanup()

    async def _write(self) -> None:
        async with self._writing:
            if not ((view := self._view) and view.proxy):
                return
            for each in ("", "routes", "certificates"):
                (self._folder / each).mkdir(0o700, exist_ok=True)
            kept = self._newest_certificates(view)
            seen = (f"{ROUTER_FOLDER}/certificates/{each.name}" for each in kept)
            text, mark = configuration(view, view.proxy[0], seen, await self._challenge_port())
            if text == self._written:
                return
            (draft := self._folder / "routes.new").write_bytes(text)
            draft.replace(self._folder / "routes" / "routes.yml")
            self._written = text
            await _until_marked(view.proxy[0].http_port, mark)
            for unused in {*(self._folder / "certificates").glob("*.pem")} - kept:
                unused.unlink()

    def _newest_certificates(self, view: Overlay) -> set[Path]:
        """One that has been renewed serves until the new one has come."""
        found: set[Path] = set()
        for wanted in map(self._file_of, view.certificates):
            older = () if wanted.exists() else wanted.parent.glob(f"{wanted.name[:32]}-*.pem")
            found.update([wanted] if wanted.exists() else older)
        return found

    def _file_of(self, entry: CertificateEntry) -> Path:
        id, serial = (hashlib.sha256(e.encode()).hexdigest()[:32] for e in (entry.id, entry.serial))
        return self._folder / "certificates" / f"{id}-{serial}.pem"

    def _lacking(self) -> list[CertificateEntry]:
        entries = self._view.certificates if self._view else ()
        return [each for each in entries if not self._file_of(each).exists()]

    async def _fetch(self) -> None:
        while lacking := self._lacking():
            try:
                for each in lacking:
                    path = f"/internal/certificate/{quote(each.id, safe='')}"
                    reply = await self._contact.read(path, {"serial": each.serial})
                    if reply.status == HTTPStatus.OK:
                        await asyncio.to_thread(write_secret, self._file_of(each), reply.body)
                await self._write()
            except LinkError:
                pass
            except OSError as error:
                log.warning("cannot give the proxy a certificate: %s", error)
            if self._lacking() == lacking:
                await asyncio.sleep(_RETRY_S)

    async def _challenge_port(self) -> int:
        if self._challenges is None:
            runner = web.ServerRunner(web.Server(self._answer, access_log=None))
            await runner.setup()
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self._challenges = runner
        return int(self._challenges.addresses[0][1])

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        """The answer follows from the token and the account, so no node need know of an order."""
        token = request.path.removeprefix(CHALLENGES)
        if not (self._view and self._view.proxy and _TOKEN.fullmatch(token)):
            return web.Response(status=HTTPStatus.NOT_FOUND)
        return web.Response(text=f"{token}.{self._view.proxy[0].thumbprint}")


async def _until_marked(port: int, mark: str) -> None:
    """A proxy that does not listen has no requests to lose."""
    request = f"GET /{mark} HTTP/1.1\r\nHost: {MARK_HOST}\r\nConnection: close\r\n\r\n".encode()
    try:
        async with asyncio.timeout(_PATIENCE_S):
            while True:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                with closing(writer):
                    writer.write(request)
                    if await reader.read(12) == b"HTTP/1.1 418":  # What Traefik says to no service.
                        return
                await asyncio.sleep(_LOOK_S)
    except TimeoutError:
        log.warning("the proxy has not taken up its new routes in %d s", _PATIENCE_S)
    except OSError:
        return
