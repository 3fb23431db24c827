"""Commands about the data keys, and about the root key that wraps them.

The root key changes in two steps. Its digest is proposed, and each server stores the key that has
it. Only then does one commit switch to it, so no server meets an entry that it cannot open.
"""

from typing import Any, TypeVar

from msgspec.structs import replace

from roost.core.keys import key_use
from roost.core.workspace import Workspace
from roost.model.cluster import KeyRotation
from roost.model.commands import AddKey, Conflict, NotFound, Receipt, Refused, Unavailable
from roost.model.credentials import Authority, Successor
from roost.model.problem import quoted
from roost.model.rotation import (
    BeginRotation,
    EndRekeying,
    NoteServers,
    ProposeRootKey,
    RemoveKey,
    Reseal,
    SwitchRootKey,
)
from roost.model.stack_records import SealedFile
from roost.model.variable import Variable, WrappedKey
from roost.state.table import Table

MAX_KEY_HOLDERS = 64

_Sealed = TypeVar("_Sealed", Variable, SealedFile, Authority, Successor)


def check_key(work: Workspace, key_id: str) -> None:
    """A value is encrypted before its command waits for a step, and its key may go meanwhile."""
    if work.cluster.keyring and all(each.id != key_id for each in work.cluster.keyring):
        raise Unavailable("the keyring changed meanwhile, and this was not done; try again")


def add_key(work: Workspace, command: AddKey) -> Receipt:
    """Only the first. A later one may be wrapped by a root key that has been replaced since."""
    if not work.cluster.keyring:
        work.update(work.clusters, work.cluster, keyring=(_new(work, command.key),))
    return Receipt(work.index)


def note_servers(work: Workspace, command: NoteServers) -> Receipt:
    absent = (each for each in work.cluster.key_holders if each not in command.addresses)
    holders = (*absent, *command.addresses)[-MAX_KEY_HOLDERS:]
    work.update(work.clusters, work.cluster, key_holders=holders)
    return Receipt(work.index)


def begin(work: Workspace, command: BeginRotation) -> Receipt:
    old = work.cluster.rotation or KeyRotation(command.key_id, work.index, work.now_ns)
    new = replace(
        old,
        is_full=old.is_full or command.is_full,
        skips_absent=old.skips_absent or command.skips_absent,
    )
    work.update(work.clusters, work.cluster, rotation=new)
    return Receipt(work.index)


def propose(work: Workspace, command: ProposeRootKey) -> Receipt:
    """A new leader that never got the last proposal makes another."""
    rotation = work.cluster.rotation
    if rotation is None or rotation.key_id != command.key_id:
        raise Conflict("that rotation is over")
    work.update(work.clusters, work.cluster, rotation=replace(rotation, digest=command.digest))
    return Receipt(work.index)


def switch(work: Workspace, command: SwitchRootKey) -> Receipt:
    cluster, rotation = work.cluster, work.cluster.rotation
    if rotation is None or rotation.digest != command.digest:
        raise Conflict("that root key is no longer proposed")
    lacking = [each for each in cluster.key_holders if each not in command.holders]
    if lacking and not rotation.skips_absent:
        raise Conflict(f"the server at {lacking[0]} has not stored the new root key")
    wrapped = {each.id: each.wrapped for each in command.keyring}
    if [*wrapped] != [*(each.id for each in cluster.keyring), rotation.key_id]:
        raise Conflict("the data keys have changed since they were wrapped")
    # The key that was active stays though nothing uses it, for the writes that are on their way.
    used = {*key_use(work), *(each.id for each in cluster.keyring[-1:])}
    older = (
        replace(each, wrapped=wrapped[each.id], is_rekeying=each.is_rekeying or rotation.is_full)
        for each in cluster.keyring
        if each.id in used
    )
    keyring = (*older, _new(work, command.keyring[-1]))
    work.update(work.clusters, cluster, keyring=keyring, rotation=None, key_holders=command.holders)
    return Receipt(work.index)


def reseal(work: Workspace, command: Reseal) -> Receipt:
    """No row's index changes, so no check-and-set fails and no template is rendered again."""
    check_key(work, command.key_id)

    def resealed(old: _Sealed) -> _Sealed:
        sealed = command.sealed.get(old.sealed)
        return replace(old, key_id=command.key_id, sealed=sealed) if sealed else old

    tables: tuple[Table[Any], ...] = (work.variables, work.contents, work.repositories)
    tables += (work.routings, work.certificates)
    for table in tables:
        for row in filter(None, map(table.get, command.rows)):
            if row.sealed in command.sealed:
                work.put(table, resealed(row))
    # With their variables, or the next deploy would take the difference for a new revision.
    for revision in list(work.stack_revisions):
        if (files := tuple(map(resealed, revision.spec.files))) != revision.spec.files:
            spec = replace(revision.spec, files=files)
            work.put(work.stack_revisions, replace(revision, spec=spec))
    for old in list(work.authorities):
        successor = resealed(old.successor) if old.successor else None
        if (new := replace(resealed(old), successor=successor)) != old:
            work.put(work.authorities, new)
    return Receipt(work.index)


def end_rekeying(work: Workspace, command: EndRekeying) -> Receipt:
    use = key_use(work)
    keys = (
        each if use[each.id] else replace(each, is_rekeying=False) for each in work.cluster.keyring
    )
    work.update(work.clusters, work.cluster, keyring=tuple(keys))
    return Receipt(work.index)


def remove(work: Workspace, command: RemoveKey) -> Receipt:
    cluster, key_id = work.cluster, command.key_id
    if cluster.rotation and cluster.rotation.key_id == key_id:
        work.update(work.clusters, cluster, rotation=None)
        return Receipt(work.index)
    kept = tuple(each for each in cluster.keyring if each.id != key_id)
    if kept == cluster.keyring:
        raise NotFound(f"key {quoted(key_id)} not found")
    if cluster.keyring[-1].id == key_id:
        raise Refused("the active key cannot be removed; rotate first")
    if count := key_use(work)[key_id]:
        raise Conflict(
            f"that key still encrypts {count:,} value{'s' * (count > 1)}; "
            "with force, they are first encrypted with the active key"
        )
    work.update(work.clusters, cluster, keyring=kept)
    return Receipt(work.index)


def _new(work: Workspace, key: WrappedKey) -> WrappedKey:
    return replace(key, create_index=work.index, create_ns=work.now_ns)
