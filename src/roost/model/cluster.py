"""The cluster's own record and settings, its node pools and its namespaces."""

from typing import Literal

from roost.model.encryption import Encryption
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.model.record import Record, Stored
from roost.model.variable import WrappedKey

Algorithm = Literal["binpack", "spread"]

BUILT_IN_POOLS = ("all", "default")


class SchedulerSettings(Record, frozen=True):
    algorithm: Algorithm = "binpack"
    preempting: tuple[str, ...] = ("system",)  # The job types that may evict others.


class KeyRotation(Record, frozen=True):
    """A change of the root key, until every server has stored the new one."""

    key_id: str  # Of the data key that comes with it.
    create_index: int
    create_ns: int
    digest: str = ""  # Of the new root key, once a leader has proposed one.
    is_full: bool = False  # Everything is then encrypted again, with that data key.
    skips_absent: bool = False  # It does not wait for servers that are down.


class Cluster(Stored, frozen=True, kw_only=True):
    id: str
    token_digest: str  # SHA-256 of the administrator's token.
    epoch: int = 1
    term: int = 1
    cluster_range: str = DEFAULT_CLUSTER_RANGE
    wants_encryption: bool = False  # Of the overlay. A new cluster does.
    encryption: Encryption = "off"  # How far that has come,
    encryption_index: int = 0  # and since when.
    settings: SchedulerSettings = SchedulerSettings()
    keyring: tuple[WrappedKey, ...] = ()  # The last one encrypts.
    key_holders: tuple[str, ...] = ()  # On an operator's etcd: the servers with the root key.
    rotation: KeyRotation | None = None
    key_salt: str = ""  # What the root key is derived with, once a restore has brought another id.
    restore_index: int = 0  # Of the last restore, after which rows are older than their commit.
    settings_index: int = 1
    records_data: bool = False  # Binds and sticky disks have records, as they first did not.
    collected_ns: int = 0  # History up to this moment is forgotten without waiting for its age.


class PoolSpec(Record, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}
    algorithm: Algorithm | None = None  # Outranks the cluster's.


class Pool(Stored, frozen=True, kw_only=True):
    spec: PoolSpec


class NamespaceSpec(Record, frozen=True):
    name: str
    description: str = ""
    meta: dict[str, str] = {}


class Namespace(Stored, frozen=True, kw_only=True):
    spec: NamespaceSpec
