"""Asks a registry, with a HEAD, whether a name still leads to a known digest.

Docker Hub counts each GET of a manifest as a pull, and a HEAD as none. skopeo sends only GETs, and
stays the judge of whatever is not a plain yes here.
"""

import asyncio
import re
from http import HTTPStatus
from pathlib import Path
from urllib.request import parse_http_list, parse_keqv_list

import aiohttp

from roost.host.trust import machine_trust
from roost.node.images.logins import basic_credentials
from roost.node.images.names import DOCKER_HUB, Name
from roost.node.images.request import Login

_PATIENCE_S = 5
_ACCEPTED = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
_SETTINGS = ("/etc/containers", "~/.config/containers")


async def is_unmoved(name: Name, digest: str, login: Login | None, is_insecure: bool) -> bool:
    if _has_mirrors():
        return False
    host = "registry-1.docker.io" if name.registry == DOCKER_HUB else name.registry
    path = f"/v2/{name.repository}/manifests/{name.digest or name.tag}"
    schemes = ("https", "http") if is_insecure else ("https",)
    connector = aiohttp.TCPConnector(ssl=False if is_insecure else machine_trust())
    async with aiohttp.ClientSession(connector=connector, trust_env=True) as http:
        for scheme in schemes:
            try:
                async with asyncio.timeout(_PATIENCE_S):
                    return await _digest_at(http, f"{scheme}://{host}{path}", login) == digest
            except aiohttp.ClientConnectorError:
                continue
            except (aiohttp.ClientError, OSError, ValueError, LookupError, TypeError):
                break
    return False


async def _digest_at(http: aiohttp.ClientSession, url: str, login: Login | None) -> str | None:
    headers = {"Accept": ", ".join(_ACCEPTED)}
    answer = await http.head(url, headers=headers)
    if answer.status == HTTPStatus.UNAUTHORIZED:
        headers |= await _authorization(http, url, answer.headers["WWW-Authenticate"], login)
        answer = await http.head(url, headers=headers)
    return answer.headers.get("Docker-Content-Digest") if answer.status == HTTPStatus.OK else None


async def _authorization(
    http: aiohttp.ClientSession, url: str, challenge: str, login: Login | None
) -> dict[str, str]:
    basic = {"Authorization": f"Basic {basic_credentials(login)}"} if login else {}
    kind, _, fields = challenge.partition(" ")
    if kind.lower() != "bearer":
        return basic
    query = parse_keqv_list(parse_http_list(fields))
    realm = query.pop("realm")
    if url.startswith("https:") and not realm.startswith("https:"):
        return {}
    async with http.get(realm, params=query, headers=basic, allow_redirects=False) as answer:
        granted = await answer.json(content_type=None)
    return {"Authorization": f"Bearer {granted['token']}"}


def _has_mirrors() -> bool:
    """Then the operator has said where skopeo is to ask, or that it is not to."""
    folders = (Path(each).expanduser() for each in _SETTINGS)
    patterns = ("registries.conf", "registries.conf.d/*.conf")
    try:
        files = [file for folder in folders for each in patterns for file in folder.glob(each)]
        return any(re.search(rb"^\s*\[\[?\s*registr", each.read_bytes(), re.M) for each in files)
    except OSError:
        return True
