"""Commands that replace the root key, the data keys and the authority. None holds a bare key."""

from roost.model.commands import Command
from roost.model.credentials import Successor
from roost.model.variable import WrappedKey

ROOT_KEY_PATH = "/internal/root-key"  # Where the leader hands the next root key to a standby.


class NoteServers(Command, frozen=True):
    """They hold the root key, so a rotation waits for them even while they are down."""

    addresses: tuple[str, ...]


class BeginRotation(Command, frozen=True):
    """If one is waiting for servers already, it is joined."""

    key_id: str  # For its data key.
    is_full: bool = False
    skips_absent: bool = False


class ProposeRootKey(Command, frozen=True):
    key_id: str
    digest: str


class SwitchRootKey(Command, frozen=True):
    digest: str
    holders: tuple[str, ...]  # The servers that have stored it.
    keyring: tuple[WrappedKey, ...]  # Every data key and then the new one, wrapped by it.


class Reseal(Command, frozen=True):
    """Puts the same values under another data key. One that has changed since is left alone."""

    key_id: str
    rows: tuple[str, ...]  # The keys of the variables and contents among them.
    sealed: dict[bytes, bytes]  # By what it replaces.


class EndRekeying(Command, frozen=True):
    """For each data key that nothing uses any more."""


class RemoveKey(Command, frozen=True):
    """Removing the key that a rotation is about to bring calls that rotation off."""

    key_id: str


class PrepareAuthority(Command, frozen=True):
    """The first one stands, since clients may have been given it."""

    successor: Successor


class SwitchAuthority(Command, frozen=True):
    old: str  # The certificates that the bridge leads from and to.
    new: str
    bridge: str


class DropBridges(Command, frozen=True):
    force: bool = False
