"""Reads an artifact's source: `[KIND::]URL[//SUBDIR][?OPTIONS]`, and its checksum.

Options that are not ours stay in an HTTP URL's query exactly as written, since it may be signed.
"""

import hashlib
import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import SplitResult, quote, unquote, urlencode, urlsplit

from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import CHUNK_BYTES, Budget

Kind = Literal["http", "git"]

_SCHEMES = {"http": ("http", "https"), "git": ("http", "https", "ssh", "git")}
_OPTIONS = {"http": ("archive", "checksum", "filename"), "git": ("depth", "ref", "sshkey")}
_FORCED = re.compile(r"([A-Za-z0-9]+)::(.*)", re.DOTALL)
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_SCP = re.compile(r"(\w[\w.-]*@\w[\w.-]*):(.+)")
_FORGE = re.compile(r"((?:github\.com|gitlab\.com|bitbucket\.org)/[^/]+/[^/]+?)(?:\.git)?(/.*)?")
_BUCKETS = {
    "s3": re.compile(r"[^/]*\.amazonaws\.com/"),
    "gcs": re.compile(r"[^/]*googleapis\.com/"),
}
_URL_PUNCTUATION = "%/:?@!$&'()*+,;=[]"


_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # By their hex digits.
_GNU_LINE = re.compile(r"(?P<digest>[0-9a-fA-F]+)(?:\s+\*?(?P<name>\S.*))?")
_BSD_LINE = re.compile(r"\w+ ?\((?P<name>.*)\) ?= ?(?P<digest>[0-9a-fA-F]+)")


@dataclass(frozen=True)
class Source:
    kind: Kind
    location: str  # Without credentials or query, and so fit to be shown.
    subdir: str
    query: str = field(repr=False)
    login: tuple[str, str] | None = field(repr=False)
    options: Mapping[str, str] = field(repr=False)

    @property
    def file_name(self) -> str:
        return posixpath.basename(unquote(urlsplit(self.location).path))


def parse_source(text: str, options: Mapping[str, str]) -> Source:
    if not text.isprintable():
        raise ArtifactError("its source holds a line break or another control character")
    forced, text = match.groups() if (match := _FORCED.fullmatch(text)) else ("", text)
    if forced not in ("", "http", "https", "git"):
        raise _unsupported(forced)
    address, _, query = text.partition("#")[0].partition("?")
    if forced in ("", "git") and (scp := _SCP.fullmatch(address)):
        # Not made into an ssh:// URL, whose path would no longer start in the user's home.
        path, _, subdir = scp[2].partition("//")
        return _with_options("git", f"{scp[1]}:{path}", subdir, query, None, options)
    if forge := _FORGE.fullmatch(address):
        forced, address = "git", f"https://{forge[1]}.git//{(forge[2] or '').lstrip('/')}"

    url = _split(address)
    kind: Kind = "git" if forced == "git" or url.scheme in ("git", "ssh") else "http"
    if url.scheme not in _SCHEMES[kind]:
        raise _unsupported(url.scheme)
    path, _, subdir = url.path.partition("//")
    host, login = url.netloc.rpartition("@")[2], None
    if url.username and url.scheme == "ssh":
        host = f"{url.username}@{host}"
    elif url.username is not None:
        login = (unquote(url.username), unquote(url.password or ""))
    if unquote(host).startswith("-") or not "".join(login or ()).isprintable():
        raise ArtifactError("its source has a host, user or password that is not valid")
    location = f"{url.scheme}://{host}{quote(path, _URL_PUNCTUATION)}"
    return _with_options(kind, location, unquote(subdir), query, login, options)


def _split(address: str) -> SplitResult:
    if not (scheme := _SCHEME.match(address)):
        for name, pattern in _BUCKETS.items():
            if pattern.match(address):
                raise _unsupported(name)
        raise ArtifactError("its source is no URL; start it with https:// or git::")
    if scheme[1].lower() not in _SCHEMES["git"]:
        raise _unsupported(scheme[1])
    try:
        url = urlsplit(address)
        if url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    raise ArtifactError(
        "its source has no valid host and port; percent-encode any punctuation in a password"
    )


def _with_options(
    kind: Kind,
    location: str,
    subdir: str,
    query: str,
    login: tuple[str, str] | None,
    options: Mapping[str, str],
) -> Source:
    written = [*query.split("&"), *urlencode(options, quote_via=quote).split("&")]
    ours, others = {}, []
    for pair in filter(None, written):
        name, _, value = map(unquote, pair.partition("="))
        if name in _OPTIONS[kind]:
            ours[name] = value
        elif kind == "git":
            raise ArtifactError(f"git has no option {name!r}, only depth, ref and sshkey")
        elif name.startswith("aws_"):
            raise _unsupported("s3")
        else:
            others.append(quote(pair, _URL_PUNCTUATION))
    if "\0" in "".join([subdir, *ours.values()]):
        raise ArtifactError("its source or an option holds a NUL character")
    return Source(kind, location, subdir, "&".join(others), login, ours)


def _unsupported(kind: str) -> ArtifactError:
    return ArtifactError(f"{kind} sources are not supported; use an HTTP(S) URL or git")


@dataclass(frozen=True)
class Checksum:
    algorithm: str
    digest: str

    def verify(self, path: Path, budget: Budget) -> None:
        found = hashlib.new(self.algorithm, usedforsecurity=False)
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                budget.check_wanted()
                found.update(chunk)
        if found.hexdigest() != self.digest:
            raise ArtifactError(
                f"its {self.algorithm} checksum is {found.hexdigest()}, and not {self.digest}"
            )


def parse_checksum(text: str) -> Checksum:
    named, _, digest = text.strip().lower().rpartition(":")
    algorithm = _ALGORITHMS.get(len(digest))
    if not algorithm or named not in ("", algorithm) or not re.fullmatch("[0-9a-f]+", digest):
        raise ArtifactError(
            "its checksum must be md5:, sha1:, sha256: or sha512: and all of the hex digits, "
            "or file: and a URL"
        )
    return Checksum(algorithm, digest)


def listed_checksum(listing: str, file_name: str) -> Checksum:
    for line in map(str.strip, listing.splitlines()):
        match = _GNU_LINE.fullmatch(line) or _BSD_LINE.fullmatch(line)
        if match and len(match["digest"]) in _ALGORITHMS:
            name = match["name"]
            if name in (None, "-") or posixpath.basename(name) == file_name:
                return parse_checksum(match["digest"])
    raise ArtifactError(f"its checksum file has no line for {file_name!r}")
