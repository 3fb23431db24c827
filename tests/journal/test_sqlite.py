import asyncio
import shutil
import sqlite3
from contextlib import closing
from functools import partial

import pytest

from roost.journal.contract import JournalError
from roost.journal.sqlite import SqliteJournal
from tests.journal.test_contract import after, loaded


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "journal.db"
    appends = [("append", index, b"entry %d" % index) for index in (1, 2, 3, 4)]
    after(partial(SqliteJournal, path), *appends, ("compact", 1, [b"one", b"two"]))
    return path


@pytest.mark.parametrize(
    ("harm", "complaint"),
    [
        ("UPDATE log SET data = x'00' WHERE last_index = 3", "commit 3 fails its checksum"),
        ("UPDATE log SET data = NULL WHERE last_index = 4", "commit 4 fails its checksum"),
        ("UPDATE snapshot SET data = x'00' WHERE part = 1", "part 1 fails its checksum"),
        ("DELETE FROM log WHERE last_index = 3", "between index 2 and 3 are missing"),
        ("DELETE FROM snapshot WHERE part = 0", "snapshot at index 1 is incomplete"),
        ("DELETE FROM snapshot", "between index 0 and 1 are missing"),
        ("DROP TABLE log", "cannot use the journal"),
        ("PRAGMA user_version = 2", "has layout 2, and this release reads up to 1"),
    ],
)
def test_a_harmed_journal_is_refused_and_left_as_it_is(path, harm, complaint):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(harm)
    before = path.read_bytes()
    with pytest.raises(JournalError, match=complaint) as refusal:
        after(partial(SqliteJournal, path))
    assert str(path) in str(refusal.value)
    assert path.read_bytes() == before


@pytest.mark.parametrize("harm", [lambda data: data[:5000], lambda data: b"junk" + data[4:]])
def test_a_file_that_is_cut_short_or_overwritten_is_called_damaged(path, harm):
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(JournalError, match="is damaged"):
        after(partial(SqliteJournal, path))


def test_a_torn_last_write_loses_only_itself(path):
    copy = path.with_name("copy.db")

    async def lose_power():
        async with loaded(partial(SqliteJournal, path)) as journal:
            await journal.append(5, b"whole")
            await journal.append(6, b"torn" * 5000)
            for suffix in ("", "-wal"):
                shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")

    asyncio.run(lose_power())
    wal = path.with_name("copy.db-wal")
    wal.write_bytes(wal.read_bytes()[:-100])
    contents = after(partial(SqliteJournal, copy), ("append", 6, b"again"))
    assert contents.log[-3:] == [b"entry 4", b"whole", b"again"]


def test_only_its_owner_can_read_it(path):
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "harm", [lambda wal: b"", lambda wal: wal[:100] + bytes([wal[100] ^ 1]) + wal[101:]]
)
def test_damage_before_the_last_write_is_not_taken_for_a_torn_one(path, harm):
    copy = path.with_name("copy.db")

    async def crash():
        async with loaded(partial(SqliteJournal, path)) as journal:
            await journal.append(5, b"five")
            await journal.append(6, b"six")
            for suffix in ("", "-wal", "-mark"):
                shutil.copy(f"{path}{suffix}", f"{copy}{suffix}")

    asyncio.run(crash())
    wal = path.with_name("copy.db-wal")
    wal.write_bytes(harm(wal.read_bytes()))
    for _ in range(2):
        with pytest.raises(JournalError, match="ends at index 4, though commits up to 6 were"):
            after(partial(SqliteJournal, copy))
    path.with_name("copy.db-mark").unlink()
    assert after(partial(SqliteJournal, copy)).log[-1] == b"entry 4"


@pytest.mark.parametrize("harm", [lambda path: path.write_bytes(b""), lambda path: path.unlink()])
def test_a_journal_that_is_emptied_or_gone_founds_no_new_cluster(path, harm):
    harm(path)
    with pytest.raises(JournalError, match="missing or empty, though commits up to 4"):
        after(partial(SqliteJournal, path))


def test_a_torn_mark_is_no_damage(path):
    path.with_name("journal.db-mark").write_bytes(b"\xff" * 12)
    assert after(partial(SqliteJournal, path)).log[-1] == b"entry 4"


def test_another_programs_database_is_left_alone(tmp_path):
    path = tmp_path / "other.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("CREATE TABLE pets (name)")
    before = path.read_bytes()
    with pytest.raises(JournalError, match="of another program"):
        after(partial(SqliteJournal, path))
    assert path.read_bytes() == before
