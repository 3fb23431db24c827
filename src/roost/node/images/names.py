"""Image names, read by Docker's rules."""

import ipaddress
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from roost.node.images.request import ImageError

DOCKER_HUB = "docker.io"
DIGEST = "sha256:[0-9a-f]{64}"

_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")
_LABEL = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_REGISTRY = re.compile(rf"{_LABEL}(?:\.{_LABEL})*(?::[0-9]+)?")
_COMPONENT = re.compile("[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_LONGEST_NAME = 255


@dataclass(frozen=True)
class Name:
    registry: str
    repository: str
    tag: str = ""
    digest: str = ""
    """A name has a tag or a digest, never both."""

    def __str__(self) -> str:
        version = f"@{self.digest}" if self.digest else f":{self.tag}"
        return f"{self.registry}/{self.repository}{version}"

    def at(self, digest: str) -> "Name":
        return Name(self.registry, self.repository, digest=digest)


def parse_name(text: str) -> Name:
    # Nomad's docker driver lets a scheme pass, and job files rely on it.
    rest, at, digest = re.sub("^https?://", "", text).partition("@")
    first, slash, path = rest.partition("/")
    if slash and (re.search("[.:A-Z]", first) or first == "localhost"):
        registry = first
    else:
        registry, path = DOCKER_HUB, rest
    repository, colon, tag = path.partition(":")

    if not repository:
        raise ImageError("its name has no repository")
    if len(rest) - len(colon + tag) > _LONGEST_NAME:
        raise ImageError(f"its name is longer than {_LONGEST_NAME} characters")
    if not _REGISTRY.fullmatch(registry):
        raise ImageError("its registry must be a host name or an IPv4 address, and perhaps a port")
    if not all(map(_COMPONENT.fullmatch, repository.split("/"))):
        raise ImageError(
            "its repository must be lower-case letters and digits, joined by . _ - or /"
        )
    if colon and not _TAG.fullmatch(tag):
        raise ImageError("its tag must be 1 to 128 letters, digits or _ . -, not led by . or -")
    if at and not re.fullmatch(DIGEST, digest):
        raise ImageError("its digest must be sha256: and 64 lower-case hexadecimal digits")

    registry = canonical_registry(registry)
    if registry == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return Name(registry, repository, "" if digest else tag or "latest", digest)


def canonical_registry(address: str) -> str:
    """Also of a URL, such as the `https://index.docker.io/v1/` that `docker login` writes."""
    registry = re.sub("^https?://", "", address).partition("/")[0]
    return DOCKER_HUB if registry in _HUB_ALIASES else registry


def is_insecure(registry: str, allowed: Iterable[str]) -> bool:
    """Whether it may speak plain HTTP. Each of `allowed` is a `HOST[:PORT]` or a network."""
    host = registry.partition(":")[0]
    for entry in ("localhost", "127.0.0.0/8", *allowed):
        try:
            network = ipaddress.ip_network(entry, strict=False)
        except ValueError:
            if canonical_registry(entry) in (registry, host):
                return True
        else:
            with suppress(ValueError):
                if ipaddress.ip_address(host) in network:
                    return True
    return False
