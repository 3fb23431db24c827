"""Checksums: `ALGORITHM:HEX`, bare hex, or a line of a file that `sha256sum` or its kin wrote."""

import hashlib
import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from roost.node.artifacts.budget import CHUNK_BYTES, Budget
from roost.node.artifacts.errors import ArtifactError

_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}  # By their hex digits.
_GNU_LINE = re.compile(r"(?P<digest>[0-9a-fA-F]+)(?:\s+\*?(?P<name>\S.*))?")
_BSD_LINE = re.compile(r"\w+ ?\((?P<name>.*)\) ?= ?(?P<digest>[0-9a-fA-F]+)")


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
