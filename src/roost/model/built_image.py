"""Images that a deploy has built, which servers keep and nodes fetch from them.

An image is a configuration and its layers, each a *blob* named by its SHA-256 digest. Layers
are uncompressed, so that one has the same digest whichever builder made it. The journal holds only
the list; the bytes are files on each server.
"""

import re

from roost.model.commands import Command
from roost.model.job import Group
from roost.model.record import MINUTE, Record, Stored

REGISTRY = "roost.internal"  # In an image's name. No such host exists.
DIGEST = re.compile("sha256:[0-9a-f]{64}")
GRACE_NS = 60 * MINUTE  # From an upload to the deploy that uses it.
MOST_LAYERS = 256
PIECE_BYTES = 8 * 2**20  # A blob is read in pieces, so that a download can go on from anywhere.


class Blob(Record, frozen=True):
    digest: str
    size_bytes: int


class BuiltImage(Stored, frozen=True, kw_only=True):
    namespace: str
    id: str  # The digest of its configuration.
    blobs: tuple[Blob, ...]  # The configuration, and then the layers from the lowest.
    uploaded_ns: int

    @property
    def key(self) -> str:
        return image_key(self.namespace, self.id)


class PutImage(Command, frozen=True):
    namespace: str
    blobs: tuple[Blob, ...]


def image_key(namespace: str, id: str) -> str:
    return f"{namespace}/{id}"


def built_id(name: object) -> str:
    """Empty for the name of any other image."""
    is_built = isinstance(name, str) and name.startswith(f"{REGISTRY}/")
    return str(name).partition("@")[2] if is_built else ""


def built_ids(group: Group) -> set[str]:
    return {built_id(task.config.get("image")) for task in group.tasks} - {""}
