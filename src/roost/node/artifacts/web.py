"""Downloads one file over HTTP(S).

A login and the job's headers go to the origin that the job named, and to none that it redirects to.
"""

import base64
import os
import ssl
import urllib.request
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import aiohttp
from yarl import URL

from roost.host.trust import machine_trust
from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import CHUNK_BYTES, Budget
from roost.node.artifacts.source import Source

_MAX_REDIRECTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
_TRY_LATER = (408, 423, 425, 429)  # And any error of the server's own.
_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=300)


async def download(
    source: Source, headers: Mapping[str, str], insecure: bool, target: Path, budget: Budget
) -> None:
    if not all(name.isprintable() and value.isprintable() for name, value in headers.items()):
        raise ArtifactError("a header holds a line break or another control character")
    if source.login and "authorization" not in map(str.lower, headers):
        login = base64.b64encode(":".join(source.login).encode()).decode()
        headers = {**headers, "Authorization": f"Basic {login}"}
    try:
        # A checksum is of the bytes as published, even if a server calls them an encoding.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=False if insecure else machine_trust()),
            timeout=_TIMEOUT,
            headers={"Accept-Encoding": "identity"},
            auto_decompress=False,
            read_bufsize=CHUNK_BYTES,
        ) as session:
            url = URL(f"{source.location}?{source.query}".removesuffix("?"), encoded=True)
            async with await _follow(session, url, headers) as response:
                await _save(response, target, budget)
    except (aiohttp.ClientError, ValueError) as error:
        # A certificate that is not trusted counts as a ValueError too.
        raise ArtifactError(_cause(error), transient=not isinstance(error, ValueError)) from None


async def _follow(
    session: aiohttp.ClientSession, first: URL, headers: Mapping[str, str]
) -> aiohttp.ClientResponse:
    url = first
    for _ in range(_MAX_REDIRECTS + 1):
        response = await session.get(
            url,
            headers=headers if _may_trust(first, url) else None,
            allow_redirects=False,
            proxy=_proxy(url),
        )
        if response.status == 200:
            return response
        response.close()
        if response.status not in _REDIRECTS or "Location" not in response.headers:
            transient = response.status in _TRY_LATER or response.status >= 500
            raise ArtifactError(f"the server answered HTTP {response.status}", transient=transient)
        url = url.join(URL(response.headers["Location"].replace(" ", "%20"), encoded=True))
        if url.scheme not in ("http", "https"):
            raise ArtifactError(f"the server redirects to a {url.scheme}: URL")
    raise ArtifactError(f"it is redirected more than {_MAX_REDIRECTS} times")


def _may_trust(first: URL, url: URL) -> bool:
    places = [(each.scheme, each.port) for each in (first, url)]
    upgraded = places == [("http", 80), ("https", 443)]
    return url.host == first.host and (places[0] == places[1] or upgraded)


def _proxy(url: URL) -> str | None:
    if urllib.request.proxy_bypass(f"{url.host}:{url.port}"):
        return None
    return urllib.request.getproxies().get(url.scheme)


async def _save(response: aiohttp.ClientResponse, target: Path, budget: Budget) -> None:
    budget.check_download(response.content_length or 0)
    with target.open("wb") as file:
        async for chunk in response.content.iter_chunked(CHUNK_BYTES):
            budget.check_download(file.tell() + len(chunk))
            await budget.on_thread(partial(file.write, chunk))


def _cause(error: Exception) -> str:
    """Never the library's own words, which may quote the URL."""
    match error:
        case aiohttp.ClientConnectorCertificateError(
            certificate_error=ssl.SSLCertVerificationError(verify_message=reason)
        ):
            return f"the server's certificate is not trusted: {reason}"
        case aiohttp.ClientSSLError():
            return "the TLS handshake failed"
        case TimeoutError():
            return "the server has stopped answering"
        case aiohttp.ClientConnectorError(errno=code):
            reason = os.strerror(code) if code and code > 0 else "no address of it answers"
            return f"cannot connect to {error.host}: {reason}"
        case aiohttp.ClientPayloadError() | aiohttp.ClientConnectionError():
            return "the connection broke before the download was complete"
        case ValueError():
            return "a URL or a header is not valid"
    return "the answer is not valid HTTP"
