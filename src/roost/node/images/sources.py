"""Where images come from: a registry, or an archive. skopeo reads both.

Manifests and configurations are kept byte for byte, since converting Docker's to OCI's would drop
the health check and the shell.
"""

import json
import os
import re
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import msgspec

from roost.node.images.logins import as_auth_file, basic_credentials
from roost.node.images.manifests import (
    Index,
    Manifest,
    Platform,
    digest_of,
    hex_of,
    read_listing,
    read_manifest,
)
from roost.node.images.names import Name
from roost.node.images.request import ImageError, Login, LoginRefused
from roost.node.images.tools import ToolFailed, file_in_memory, run_tool
from roost.node.images.unmoved import is_unmoved

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
"""How their files begin."""

_RECENT_NAMES, _RECENT_BYTES = 256, 64 * 2**10
_LAYERS_AS_THEY_ARE = "--dest-oci-accept-uncompressed-layers"
_POLICIES = ("/etc/containers/policy.json", "~/.config/containers/policy.json")
_DECOMPRESSORS = {GZIP: "gzip", ZSTD: "zstd", b"BZh": "bzip2", b"\xfd7zXZ": "xz"}


_STATUS = r"(?:status|statuscode|http|code|registry|blob):? "
_REFUSED = re.compile(
    rf"unauthorized|denied: |is denied|authentication required|invalid username|{_STATUS}40[13]\b",
    re.IGNORECASE,
)
_CAUSES = [
    # The pattern, the words, and whether it may pass.
    (
        "HTTP response to HTTPS client",
        "the registry {registry} speaks plain HTTP, and this node does not list it as insecure",
        False,
    ),
    ("x509: (.*)", "the certificate of the registry {registry} is not trusted: {0}", False),
    ("source image rejected: (.*)", "this node's signature policy rejects it: {0}", False),
    (
        f"toomanyrequests|too many requests|{_STATUS}429",
        "the registry {registry} is limiting this node's rate of pulls",
        True,
    ),
    (rf"{_STATUS}(5\d\d)\b", "the registry {registry} failed with HTTP status {0}", True),
    (
        "(connection refused|connection reset|no such host|network is unreachable|no route to host"
        "|i/o timeout|handshake timeout|server misbehaving|failure in name resolution"
        "|unexpected EOF)",
        "the registry {registry} cannot be reached: {0}",
        True,
    ),
    ("digest did not match", "the registry {registry} sent a damaged layer", True),
    ("blob unknown|fetching blob.* 404", "the registry {registry} lacks one of its layers", False),
    (
        f"manifest unknown|name unknown|not found|{_STATUS}404",
        "it was not found in the registry {registry}; check its name and tag",
        False,
    ),
]


@dataclass(frozen=True)
class Found:
    digest: str
    """Of what the name led to: the manifest, or an index that lists it."""
    manifest: Manifest
    manifest_digest: str


@dataclass(frozen=True)
class Registry:
    stage: ClassVar[Literal["downloading"]] = "downloading"

    name: Name
    work: Path
    blobs: Path
    """The store's own, so a layer that is there already is not downloaded again."""
    is_insecure: bool
    login: Login | None
    whose_login: str
    recent: MutableMapping[Name, bytes]
    """What names last led to. The registry must still admit the caller, and agree."""

    async def resolve(self) -> str:
        """The digest of what the name leads to, which is the same for every platform."""
        content = await self._read(self.name)
        read_listing(content)
        return digest_of(content)

    async def find(self, acceptable: Sequence[Platform]) -> Found:
        content = await self._read(self.name)
        digest, listing = digest_of(content), read_listing(content)
        if not isinstance(listing, Index):
            return Found(digest, listing, digest)
        chosen = listing.choose(acceptable)
        build = self.name.at(chosen)
        content = self.recent.get(build) or await self._read(build)
        return Found(digest, read_manifest(content), chosen)

    async def copy(self, found: Found) -> None:
        source = f"docker://{self.name.at(found.manifest_digest)}"  # The tag may have moved.
        flags = ("--quiet", "--remove-signatures", "--retry-times=2")
        places = (f"--dest-shared-blob-dir={self.blobs.parent}", source, "oci:incoming:image")
        if await _preserves_digests(self.work):
            await self._skopeo("copy", "--src-", *flags, "--preserve-digests", *places)
            return
        await self._skopeo("copy", "--src-", *flags, _LAYERS_AS_THEY_ARE, *places)
        configuration = self.blobs / hex_of(found.manifest.config.digest)
        if not configuration.exists():  # It was converted. Its digest is checked like any blob's.
            content = await self._skopeo("inspect", "--", "--raw", "--config", source)
            configuration.write_bytes(content)

    async def _read(self, name: Name) -> bytes:
        known = self.recent.get(name)
        if known and await is_unmoved(name, digest_of(known), self.login, self.is_insecure):
            return known
        content = await self._skopeo("inspect", "--", "--raw", f"docker://{name}")
        if name.digest and digest_of(content) != name.digest:
            raise ImageError(f"the registry {name.registry} sent a manifest with another digest")
        if len(self.recent) >= _RECENT_NAMES:
            del self.recent[next(iter(self.recent))]
        if len(content) <= _RECENT_BYTES:
            self.recent[name] = content
        return content

    async def _skopeo(self, command: str, prefix: str, *arguments: str) -> bytes:
        """`prefix` is how the command's flags about its source begin."""
        flags = [f"{prefix}tls-verify=false"] if self.is_insecure else []
        with file_in_memory(as_auth_file(self.name.registry, self.login or Login())) as file:
            flags.append(prefix + (f"authfile=/proc/self/fd/{file}" if self.login else "no-creds"))
            try:
                return await run_skopeo(
                    command, *flags, *arguments, folder=self.work, descriptors=[file]
                )
            except ToolFailed as failure:
                raise explain(str(failure), self.name, self.login, self.whose_login) from None


class _Tags(msgspec.Struct, rename="pascal"):
    tags: list[str] | None = None


@dataclass(frozen=True)
class Archive:
    stage: ClassVar[Literal["loading"]] = "loading"

    name: Name
    work: Path
    path: Path

    @property
    def blobs(self) -> Path:
        return self.work / "incoming"

    async def find(self, acceptable: Sequence[Platform]) -> Found:
        if self.name.digest:
            raise ImageError("an archive names its images by tag, not by digest")
        if not self.path.is_file():
            raise ImageError(f"there is no archive {self.path.name}")
        await self._place_as_tar(self.work / "archive")
        content = await self._skopeo("inspect", "--raw", f"docker-archive:archive:{self.name}")
        return Found(digest_of(content), read_manifest(content), digest_of(content))

    async def copy(self, found: Found) -> None:
        await self._skopeo("copy", "--quiet", f"docker-archive:archive:{self.name}", "dir:incoming")

    async def _place_as_tar(self, place: Path) -> None:
        """skopeo would decompress it anew for each command, and Debian's 1.9 garbles gzip."""
        with self.path.open("rb") as packed:
            start = os.pread(packed.fileno(), 8, 0)
            program = next((p for sign, p in _DECOMPRESSORS.items() if start.startswith(sign)), "")
            if not program:
                place.symlink_to(self.path.absolute())
                return
            with place.open("wb") as tar:
                try:
                    await run_tool(
                        program, "-dc", folder=self.work, stdin=packed.fileno(), stdout=tar.fileno()
                    )
                except ToolFailed as failure:
                    raise self._unsound(failure) from None

    def _unsound(self, failure: ToolFailed) -> ImageError:
        cause = re.sub(r'^Error parsing image name "\S+": ', "", str(failure))
        return ImageError(f"{self.path.name} is not a sound archive from `docker save`: {cause}")

    async def _skopeo(self, *arguments: str) -> bytes:
        try:
            return await run_skopeo(*arguments, folder=self.work)
        except ToolFailed as failure:
            if re.search('Tag ".*" not found', str(failure)):
                raise ImageError(
                    f"it is not in the archive {self.path.name}, which holds {await self._tags()}"
                ) from None
            raise self._unsound(failure) from None

    async def _tags(self) -> str:
        listed = await run_skopeo("list-tags", "docker-archive:archive", folder=self.work)
        tags = msgspec.json.decode(listed, type=_Tags).tags or []
        return ", ".join(tag for tag in tags if not tag.startswith("@")) or "no tagged image"


async def run_skopeo(*arguments: str, folder: Path, descriptors: Sequence[int] = ()) -> bytes:
    """Under the machine's signature policy, if it has one."""
    has_policy = any(Path(each).expanduser().exists() for each in _POLICIES)
    flags = ["--tmpdir=."] if has_policy else ["--tmpdir=.", "--insecure-policy"]
    return await run_tool("skopeo", *flags, *arguments, folder=folder, descriptors=descriptors)


async def _preserves_digests(folder: Path) -> bool:
    """Before 1.6, which is after Ubuntu 22.04's, skopeo cannot be told to."""
    return b"--preserve-digests" in await run_tool("skopeo", "copy", "--help", folder=folder)


def explain(complaint: str, name: Name, login: Login | None, whose: str) -> ImageError:
    """`whose` login it was: "the job's" or "the node's"."""
    complaint = re.sub(
        r'^(Error parsing image name "\S+"|initializing source \S+): ', "", complaint
    )
    # The image's own name must not pass for a cause.
    cause = re.sub(r'reading manifest \S+ in \S+|"https?://\S+', "", complaint)
    for pattern, words, transient in _CAUSES:
        if found := re.search(pattern, cause, re.IGNORECASE):
            message = words.format(*found.groups(), registry=name.registry)
            return ImageError(_without_secrets(message, login), transient=transient)
    if not _REFUSED.search(cause):
        return ImageError(f"skopeo failed: {_without_secrets(complaint, login)}", transient=True)
    # Many registries answer alike for what is private and what does not exist.
    if login is None:
        return LoginRefused(f"the registry {name.registry} wants a login, or has no such image")
    return LoginRefused(f"the registry {name.registry} refused {whose} login, or has no such image")


def _without_secrets(text: str, login: Login | None) -> str:
    """A registry may repeat what it was sent, and the addresses of its layers are often signed."""
    if login:
        for secret in filter(
            None, (basic_credentials(login), login.password, login.identity_token)
        ):
            for form in (secret, json.dumps(secret, ensure_ascii=False)[1:-1]):
                text = text.replace(form, "<hidden>")
    return re.sub(r'(https?://[^\s"?]+)\?[^\s"]+', r"\1", text)
