"""What a server that joins and the leader say to each other.

The joiner puts its `Application` to three paths in turn, with its join token's secret as its token.
Each may be asked again, and a 503 says to do so.

1. CHECK_PATH changes nothing. It answers with what the joiner must be able to reach.
2. ADMIT_PATH moves a single server's journal to etcd, and adds the joiner as a learner. A learner
   has no vote, so the cluster does not depend on it.
3. PROMOTE_PATH gives it its vote, once it has caught up. A 404 says that it is a learner no more.
"""

from typing import Literal

from roost.model.record import Record

CHECK_PATH = "/internal/servers/check"
ADMIT_PATH = "/internal/servers/admit"
PROMOTE_PATH = "/internal/servers/promote"

FIRST_PEER_PORT = 4648

TlsKind = Literal["none", "cluster", "operator"]  # Whose authority vouches for the API.


class Setup(Record, frozen=True):
    """What the servers of a cluster must agree on."""

    etcd: tuple[int, int]  # Its major and minor version.
    tls: TlsKind
    key_digest: str  # Of the --key-file, if there is one.


class Application(Record, frozen=True):
    name: str  # The HOST:PORT of its API.
    peer: str  # The HOST:PORT of its etcd.
    setup: Setup
    member_id: str = ""  # In etcd, if it has had one.


class Checked(Record, frozen=True):
    is_member: bool = False  # Already, by its `member_id`.
    to_reach: tuple[str, ...] = ()  # Each is HOST:PORT.


class Admitted(Record, frozen=True):
    member_id: str
    peers: dict[str, str]  # By member id, with the joiner's own.
    authority: str  # etcd's: its certificate and its key, in PEM.
    files: dict[str, str]  # For the data folder, by name.
