"""From the state to a snapshot, and from a snapshot to the one commit that restores it.

That commit is the snapshot's own parts, and one more with what the running cluster hands on: its
root key and what rotations have brought, the tokens that must stay valid, its records of data, and
counters that may only grow.
"""

import asyncio
import time
from collections.abc import AsyncIterable, Callable, Iterator, Sequence
from random import Random

from msgspec.structs import replace

from roost import __version__
from roost.core import recovery
from roost.core.commands.cluster import begin_term
from roost.core.network import encryption
from roost.core.workspace import Workspace
from roost.journal import snapshot_file
from roost.journal.snapshot_file import BadSnapshot, Decoder, Manifest, NeedsPassphrase, Reader
from roost.model.acl import Token
from roost.model.commands import BeginTerm, Conflict, Refused
from roost.model.credentials import pin_of
from roost.model.variable import WrappedKey
from roost.server.assignments import data_on
from roost.server.keyring import Keyring
from roost.state import codec
from roost.state.codec import Replacement
from roost.state.tables import Tables


def snapshot_of(state: Tables, keyring: Keyring) -> Callable[[], Iterator[bytes]]:
    """The state as it is now. Each call gives the same file, whatever is committed meanwhile."""
    cluster, batch = state.cluster, state.snapshot()
    manifest = Manifest(
        cluster_id=cluster.id,
        index=batch.last_index,
        taken_ns=time.time_ns(),
        release=__version__,
        rows={name: len(rows) for name, rows in batch.rows.items() if rows},
        keys={key.id: keyring.unwrap(key) for key in cluster.keyring},
    )
    return lambda: snapshot_file.written(snapshot_file.contents(manifest, batch))


class Restoration:
    """A snapshot that was read whole into tables of its own, so a bad one has touched nothing."""

    def __init__(self, manifest: Manifest, work: Workspace, parts: list[bytes]) -> None:
        self.manifest = manifest
        self._work, self._parts = work, parts

    @classmethod
    async def read(cls, chunks: AsyncIterable[bytes]) -> "Restoration":
        reader, decoder = Reader(), Decoder()
        work, parts = Workspace(Tables(), Random()), []
        try:
            async for chunk in chunks:
                for frame in reader.feed(chunk):
                    if part := decoder.decode(frame):
                        work.apply(part)
                        parts.append(frame)
                    await asyncio.sleep(0)
            reader.finish()
            return cls(decoder.finish(), work, parts)
        except NeedsPassphrase:
            raise Refused("the snapshot is encrypted; `roost snapshot restore` reads it") from None
        except BadSnapshot as error:
            raise Refused(f"the snapshot {error}") from None

    def over(
        self, running: Tables, keyring: Keyring, performer: Token | None, force: bool
    ) -> Replacement:
        """The commit that puts it in the place of `running`. Call this once."""
        if not force:
            _check_unused(running)
        work, old = self._work, running.cluster
        work.index, work.now_ns = max(work.index, running.index) + 1, time.time_ns()
        keys = [
            replace(key, wrapped=keyring.wrap(key.id, self.manifest.keys[key.id]).wrapped)
            for key in work.cluster.keyring
        ]
        if _keep_authority(work, running) or old.id == work.cluster.id:
            keys = _merged(keys, old.keyring)
        work.update(
            work.clusters,
            work.cluster,
            keyring=tuple(keys),
            key_holders=old.key_holders,
            rotation=old.rotation,
            token_digest=old.token_digest,
            key_salt=old.key_salt or old.id,
            epoch=max(work.cluster.epoch, old.epoch),
            term=max(work.cluster.term, old.term),
        )
        for token in filter(None, (*running.tokens_with[old.token_digest], performer)):
            _keep_valid(work, token)
        begin_term(work, BeginTerm(old.token_digest, old.cluster_range, restored=True))
        if old.id == work.cluster.id:
            _keep_data(work, running)
            encryption.keep_on(work, old)
        amendments = [codec.encode(batch)] if (batch := work.take_batch()) else []
        return Replacement(work.index, [*self._parts, *amendments])


def _keep_authority(work: Workspace, running: Tables) -> bool:
    """The running one stays if the snapshot has none, or one that nodes have left for it."""
    own, restored = next(iter(running.authorities), None), next(iter(work.authorities), None)
    if own is None:
        return False
    if restored and restored.certificate != own.certificate:
        if pin_of(restored.certificate.encode()) not in own.retired:
            return False
        for invitation in list(work.invitations):  # They pin the retired one.
            work.delete(work.invitations, invitation)
    if restored and restored.id != own.id:
        work.delete(work.authorities, restored)
    work.put(work.authorities, own)
    return True


def _merged(restored: list[WrappedKey], running: Sequence[WrappedKey]) -> list[WrappedKey]:
    """A restore undoes no rotation: what the snapshot has is put under the newer data key."""
    known = {each.id for each in restored}
    added = [each for each in running if each.id not in known]
    if added and added[-1] is running[-1]:
        return [*(replace(each, is_rekeying=True) for each in restored), *added]
    return [*added, *restored]


def _keep_data(work: Workspace, running: Tables) -> None:
    """Nodes tell of their data too, but one that is down could not do so in time."""
    node_ids = {each.node_id for each in running.volumes}
    node_ids.update(each.bind_node_id for each in running.claims if each.bind_node_id)
    for node_id in sorted(node_ids):
        data = data_on(running, node_id)
        folders = {each.id: each.path for each in data.volumes if each.path}
        recovery.adopt(work, node_id, replace(data, folders=folders))


def _keep_valid(work: Workspace, token: Token) -> None:
    twins = list(work.tokens_with[token.digest])
    if not any((each.spec, each.expires_ns) == (token.spec, token.expires_ns) for each in twins):
        for twin in twins:
            work.delete(work.tokens, twin)
        work.put(work.tokens, token)


def _check_unused(state: Tables) -> None:
    made = [each for each in state.volumes if each.origin != "configured"]
    counts = {"job": len(state.jobs), "variable": len(state.variables), "volume": len(made)}
    if held := [f"{n:,} {noun}{'s' * (n > 1)}" for noun, n in counts.items() if n]:
        raise Conflict(
            f"a restore replaces all that this cluster holds ({', '.join(held)}); "
            "give force=true to do it"
        )
