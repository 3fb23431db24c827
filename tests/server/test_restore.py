import asyncio
from random import Random

from roost.core.step import Core
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import (
    AddKey,
    BeginTerm,
    CollectGarbage,
    FoundAuthority,
    SetEncryption,
    Unavailable,
)
from roost.model.record import MINUTE
from roost.server.auth import digest
from roost.server.loop import Server
from roost.server.restore import Restoration, snapshot_of
from roost.state import codec
from roost.state.committed import Committed
from tests.core.world import World
from tests.journal.make_fixtures import FOLDER, ITEMS, TOKEN, flowing, write_files
from tests.server.keys import derived_keyring

FULL = (FOLDER / "plain.snap").read_bytes()


def another_world():
    """Every `World` is founded under the same id, the fixtures' too."""
    world = World()
    world.state = Committed()
    world.core = Core(world.state, Random("another"))
    world.do(BeginTerm(digest("running")))
    return world


def restored(running, keyring, data=FULL):
    restoration, state = asyncio.run(Restoration.read(flowing([data]))), Committed()
    for part in restoration.over(running, keyring, None, force=True).parts:
        state.apply(codec.decode(part, state))
    return state


def test_every_table_comes_back_and_every_peer_is_fenced(tmp_path):
    world = another_world()
    keyring = derived_keyring(tmp_path, world.state.cluster, "running")
    write_files(tmp_path / "new")
    state = restored(world.state, keyring, (tmp_path / "new/plain.snap").read_bytes())
    assert all(state.by_name.values())
    assert {peer.fence_index for peer in state.peers} == {state.index}
    assert state.tokens_with[digest("running")]


def test_the_running_token_derives_the_key_however_often_the_id_has_changed(tmp_path):
    state = another_world().state
    keyring = derived_keyring(tmp_path, state.cluster, "running")
    for number in range(2):
        epoch, state = state.cluster.epoch, restored(state, keyring)
        assert state.cluster.epoch > epoch
        (fresh := tmp_path / str(number)).mkdir()
        joiner = derived_keyring(fresh, state.cluster, "running")
        assert joiner.unseal(state.cluster, state.variables["default/a"]) == ITEMS


def test_a_snapshot_with_no_authority_leaves_the_running_one_readable(tmp_path):
    running, plain = World(BeginTerm(digest(TOKEN))), World().state
    keyring = derived_keyring(tmp_path, running.state.cluster, TOKEN)
    key = keyring.new_key()
    running.do(AddKey(key), FoundAuthority("certificate", key.id, b"sealed"))
    state = restored(running.state, keyring, b"".join(snapshot_of(plain, keyring)()))
    assert list(state.authorities) == list(running.state.authorities)
    assert state.cluster.keyring == running.state.cluster.keyring != ()


def test_a_snapshot_from_before_encryption_does_not_turn_it_off(tmp_path):
    running, earlier = World(BeginTerm(digest(TOKEN))), World()
    earlier.do(SetEncryption(False))
    keyring = derived_keyring(tmp_path, running.state.cluster, TOKEN)
    state = restored(running.state, keyring, b"".join(snapshot_of(earlier.state, keyring)()))
    assert (state.cluster.wants_encryption, state.cluster.encryption) == (True, "on")


def test_commands_that_wait_behind_a_restore_are_refused_and_later_ones_served(tmp_path):
    async def scenario():
        journal = SqliteJournal(tmp_path / "journal.db")
        history = History(journal)
        server = Server(history, await history.restore(), BeginTerm(digest("t")), MINUTE)
        await server.begin_term()
        keyring = derived_keyring(tmp_path, server.state.cluster, "t")
        restoration, refusals = await Restoration.read(flowing([FULL])), []

        def replacement(running):
            server.leader.commits.submit(CollectGarbage(), refusals.append)
            return restoration.over(running, keyring, None, force=False)

        writer = asyncio.create_task(server.run())
        index = await server.replace_state(replacement)
        assert (await server.execute(CollectGarbage())).index > index
        writer.cancel()
        await asyncio.wait([writer])
        await journal.close()
        return refusals

    [refusal] = asyncio.run(scenario())
    assert isinstance(refusal, Unavailable)
    assert "being restored from a snapshot" in str(refusal)
