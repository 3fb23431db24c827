"""Makes this server's files match the journal's list of built images, whether or not it leads."""

import asyncio
import logging
import ssl
from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import aiohttp

from roost.host.trust import trust_for
from roost.model.built_image import PIECE_BYTES
from roost.model.commands import Refused
from roost.server.blobs import Blobs
from roost.server.startup import Opened
from roost.server.watches import Topic

BLOB_PATH = "/internal/blob/{namespace}/{digest}"
PROOF_HEADER = "X-Roost-Proof"

_IMAGES = (Topic("images"),)
_RETRY_S, _PRUNE_S = 5, 600
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=2, sock_read=30)

_log = logging.getLogger(__name__)


class BlobMirror:
    def __init__(self, blobs: Blobs, opened: Opened, trust: ssl.SSLContext | None) -> None:
        self._blobs, self._trust = blobs, trust
        self._server, self._keyring, self._election = opened.server, opened.keyring, opened.election
        self._last_warning = ""

    async def run(self) -> None:
        """Until it is cancelled."""
        watches = self._server.watches
        while True:
            seen, images = watches.index_of(_IMAGES), self._server.state.images
            listed = {(image.namespace, each.digest) for image in images for each in image.blobs}
            lacking = await asyncio.to_thread(self._tidy, listed)
            fetched = [await self._fetch(*each) for each in lacking if self._others]
            await watches.wait(_IMAGES, seen, _PRUNE_S if all(fetched) else _RETRY_S)

    def _tidy(self, listed: set[tuple[str, str]]) -> list[tuple[str, str]]:
        """Returns those that it lacks."""
        with suppress(OSError):
            if self._server.state.clusters:  # A standby may not have read the journal yet.
                self._blobs.prune(listed)
            return sorted(each for each in listed if self._blobs.size_of(*each) is None)
        return []

    @property
    def _others(self) -> Sequence[str]:
        election = self._election
        return (
            [each.address for each in election.members if each != election.me] if election else []
        )

    async def _fetch(self, namespace: str, digest: str) -> bool:
        for address in self._others:
            try:
                await self._copy(address, namespace, digest)
                return True
            except aiohttp.ClientError:
                continue
            except (OSError, Refused) as error:
                if str(error) != self._last_warning:
                    _log.warning("cannot keep a copy of a built image: %s", error)
                self._last_warning = str(error)
        return False

    async def _copy(self, address: str, namespace: str, digest: str) -> None:
        path = BLOB_PATH.format(namespace=namespace, digest=digest)
        headers, trust = {PROOF_HEADER: self._keyring.proof(path)}, trust_for(address, self._trust)
        async with aiohttp.ClientSession(timeout=_TIMEOUT, raise_for_status=True) as http:
            with self._blobs.writing(namespace, digest) as write:
                for offset in count(0, PIECE_BYTES):
                    url = f"{address}{path}?offset={offset}"
                    async with http.get(
                        url, headers=headers, ssl=trust, allow_redirects=False
                    ) as got:
                        piece = await got.read()
                    await asyncio.to_thread(write, piece)
                    if not piece:
                        return
