"""Wherever a rotation of the root key is cut off, the data folder still opens."""

import asyncio
import shutil
from contextlib import asynccontextmanager

import pytest

from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.sqlite import SqliteJournal
from roost.model.commands import AddKey, PutVariable, Refused
from roost.model.rotation import BeginRotation
from roost.server import key_rotation
from roost.server.config import ServerConfig
from roost.server.key_rotation import KeyRotator
from roost.server.managed.store import ManagedStore
from roost.server.members import Members
from tests.server.test_sealed_journal import started

TOKEN = "first"


@pytest.fixture(autouse=True)
def hurried(monkeypatch):
    monkeypatch.setattr(key_rotation, "_ROUND_S", 0.01)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


@asynccontextmanager
async def rotating(folder, **settings):
    """A server with a variable, and its rotator."""
    async with started(folder, token=TOKEN, **settings) as opened:
        server, keyring = opened.server, opened.keyring
        if not server.state.variables:
            await server.execute(AddKey(key := keyring.new_key()))
            sealed = keyring.seal(key, "default", "a", b"hush")
            await server.execute(PutVariable("default", "a", key.id, sealed))
        config = ServerConfig(host="", port=0, data_dir=folder)
        rotator = KeyRotator(opened, Members("a", opened, ManagedStore(config, "", 0)), None)
        task = asyncio.create_task(rotator.run())
        try:
            yield server, rotator
        finally:
            task.cancel()


async def until(check):
    while not check():
        await asyncio.sleep(0.005)


async def rotate(server, rotator, key_id="new"):
    await server.execute(BeginRotation(key_id, is_full=True))
    await until(lambda: rotator.stage == "done")


def value_in(folder, **settings):
    async def read():
        async with started(folder, token=TOKEN, **settings) as (server, keyring, *_):
            return keyring.unseal(server.state.cluster, server.state.variables["default/a"])

    return asyncio.run(read())


def test_a_crash_before_or_after_any_write_loses_nothing(folder, tmp_path, monkeypatch):
    crashes = []

    def crashing(write):
        async def around(*args):
            crashes.append(shutil.copytree(folder, tmp_path / str(len(crashes))))
            await write(*args)
            crashes.append(shutil.copytree(folder, tmp_path / str(len(crashes))))

        async def alone(*args):
            async with lock:  # So that no copy is of a file that is being written.
                await around(*args)

        return alone

    async def scene():
        async with rotating(folder) as (server, rotator):
            with monkeypatch.context() as patch:
                for name in ("append", "compact", "scrub"):
                    patch.setattr(SqliteJournal, name, crashing(getattr(SqliteJournal, name)))
                await rotate(server, rotator)
                await rotate(server, rotator, "newer")

    async def finish(crashed):
        async with rotating(crashed) as (server, rotator):
            await until(lambda: rotator.stage == "done")
            assert not server.history.has_former_keys

    lock = asyncio.Lock()
    asyncio.run(scene())
    assert len(crashes) > 20
    for crashed in crashes:
        asyncio.run(finish(crashed))
        assert value_in(crashed) == b"hush"


@pytest.mark.parametrize("takes_effect", [False, True])
def test_a_switch_whose_commit_fails_is_finished_later(folder, monkeypatch, takes_effect):
    append, failures = SqliteJournal.append, []

    async def scene():
        async def failing(*args):
            if not server.history.has_former_keys or failures:
                return await append(*args)
            failures.append(takes_effect and await append(*args))
            raise JournalError("the disk is full")

        async with rotating(folder) as (server, rotator):
            monkeypatch.setattr(SqliteJournal, "append", failing)
            await rotate(server, rotator)
            await until(lambda: server.state.variables["default/a"].key_id == "new")

    asyncio.run(scene())
    assert failures
    assert value_in(folder) == b"hush"


def test_until_the_snapshot_is_rewritten_the_new_key_alone_opens_the_journal(folder, monkeypatch):
    async def full(*_):
        raise JournalError("the disk is full")

    async def scene():
        async with rotating(folder) as (server, rotator):
            old = (folder / "root-key").read_bytes()
            await server.execute(BeginRotation("new"))
            await until(lambda: rotator.obstacles and (folder / "root-key").read_bytes() != old)
            return rotator.stage, rotator.obstacles

    with monkeypatch.context() as patch:
        patch.setattr(SqliteJournal, "compact", full)
        stage, (obstacle,) = asyncio.run(scene())
    assert stage == "scrubbing"
    assert obstacle == "the store keeps what an old key opens: the disk is full"
    (folder.parent / "copy").write_bytes((folder / "root-key").read_bytes())
    (folder / "root-key").unlink()
    assert value_in(folder, key_file=folder.parent / "copy") == b"hush"


def test_a_damaged_value_is_named_and_holds_up_no_other(folder):
    async def scene():
        async with rotating(folder) as (server, rotator):
            (key,) = server.state.cluster.keyring
            await server.execute(PutVariable("default", "broken", key.id, b"x"))
            await server.execute(BeginRotation("new", is_full=True))
            await until(lambda: rotator.obstacles)
            assert rotator.obstacles == ['the variable "broken" is damaged; write it again']
            assert server.state.variables["default/a"].key_id == "new"

    asyncio.run(scene())


def test_an_operators_key_file_is_never_written_and_its_key_never_kept(folder, tmp_path):
    (key := tmp_path / "key").write_bytes(old := b"\xff" * 32)
    new, waiting = b"\xfe" * 32, tmp_path / "key.next"

    async def scene():
        async with rotating(folder, key_file=key) as (server, rotator):
            with pytest.raises(Refused, match=r"put the same new key in .*key\.next"):
                rotator.check_can_begin()
            waiting.write_text("short")
            with pytest.raises(Refused, match="must hold from 32"):
                rotator.check_can_begin()
            waiting.write_bytes(new)
            await rotate(server, rotator)
            with pytest.raises(Refused, match="is the key in use; move it over"):
                rotator.check_can_begin()

    asyncio.run(scene())
    assert (key.read_bytes(), waiting.read_bytes()) == (old, new)
    assert not list(folder.glob("root-key*"))
    assert value_in(folder, key_file=key) == b"hush"
    waiting.unlink()
    with pytest.raises(StartupError, match="After a rotation only the new key will do"):
        value_in(folder, key_file=key)
    key.write_bytes(new)
    assert value_in(folder, key_file=key) == b"hush"
