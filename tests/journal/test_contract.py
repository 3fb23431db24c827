"""What every journal promises. A new one joins by adding a parameter to `connect`."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from roost.journal.etcd.journal import EtcdJournal
from roost.journal.sqlite import SqliteJournal
from roost.model.server_members import Member


@pytest.fixture
def sqlite(tmp_path):
    return lambda: SqliteJournal(tmp_path / "journal.db")


@pytest.fixture
def etcd(one_member):
    config = one_member.config()
    return lambda: EtcdJournal(config)


@pytest.fixture(params=["sqlite", "etcd"])
def connect(request):
    """Makes journals, each a new client of the same store."""
    return request.getfixturevalue(request.param)


@asynccontextmanager
async def loaded(connect):
    journal = connect()
    try:
        if shared := isinstance(journal, EtcdJournal):
            await journal.enrol(Member("http://a", "1"), 60)
            assert await journal.campaign()
        await journal.load()
        yield journal
        if shared:
            await journal.leave()
    finally:
        await journal.close()


def after(connect, *writes):
    """One client's writes, as (method, index, data); returns what the next client loads."""

    async def run():
        async with loaded(connect) as journal:
            for method, index, data in writes:
                await getattr(journal, method)(index, data)
        async with loaded(connect) as journal:
            return await journal.load()

    return asyncio.run(run())


def test_a_new_journal_is_empty(connect):
    assert after(connect) == ([], [])


def test_entries_come_back_in_order_though_indexes_skip(connect):
    writes = [("append", index, b"%d" % index) for index in (2, 9, 10, 100, 2**40)]
    assert after(connect, *writes) == ([], [data for _, _, data in writes])


def test_any_bytes_come_back_intact(connect):
    large = bytes(range(256)) * 20_000
    assert after(connect, ("append", 1, b""), ("append", 2, large)).log == [b"", large]
    assert after(connect, ("compact", 2, [large, b"\0"])) == ([large, b"\0"], [])


def test_a_later_client_carries_on(connect):
    after(connect, ("append", 1, b"a"))
    assert after(connect, ("append", 5, b"b")).log == [b"a", b"b"]


def test_a_snapshot_replaces_only_the_log_up_to_its_index(connect):
    after(connect, ("append", 1, b"a"), ("append", 3, b"b"), ("append", 4, b"c"))
    assert after(connect, ("compact", 3, [b"ab"])) == ([b"ab"], [b"c"])


def test_a_snapshot_replaces_every_part_of_the_last(connect):
    parts = [b"%d" % each for each in range(12)]
    assert after(connect, ("append", 1, b"a"), ("compact", 1, parts)).snapshot == parts
    assert after(connect, ("append", 2, b"b"), ("compact", 2, [b"new"])) == ([b"new"], [])
    assert after(connect, ("append", 3, b"c")) == ([b"new"], [b"c"])


def test_an_entry_may_be_appended_during_a_compaction(connect):
    async def run():
        async with loaded(connect) as journal:
            await journal.append(1, b"a")
            await asyncio.gather(journal.compact(1, [b"A"]), journal.append(2, b"b"))
            return await journal.load()

    assert asyncio.run(run()) == ([b"A"], [b"b"])
