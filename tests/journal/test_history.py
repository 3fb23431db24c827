import asyncio
from functools import partial

import pytest
from msgspec import msgpack

from roost.journal.contract import JournalError
from roost.journal.history import History
from roost.journal.sqlite import SqliteJournal
from roost.state.committed import Committed
from roost.state.tables import Batch
from tests.journal.test_contract import loaded
from tests.state.rows import allocation


@pytest.fixture
def run(tmp_path):
    async def run(scenario):
        async with loaded(partial(SqliteJournal, tmp_path / "journal.db")) as journal:
            await scenario(journal, History(journal, smallest_log_bytes=10_000), Committed())

    return lambda scenario: asyncio.run(run(scenario))


async def commit(history, state, *rows, delete=()):
    changes = {row.id: row for row in rows} | dict.fromkeys(delete)
    batch = Batch(state.index + 1, {"allocations": changes})
    await history.commit(batch)
    state.apply(batch)


def test_a_snapshot_and_the_commits_during_it_restore_the_state(run):
    async def scenario(journal, history, state):
        await commit(history, state, *(allocation(f"a{n}") for n in range(5000)))
        saving = asyncio.create_task(history.save_snapshot(state.snapshot()))
        await commit(history, state, allocation("a4999", status="failed"), delete=["a0"])
        await saving
        await commit(history, state, allocation("new"))
        assert tuple(map(len, await journal.load())) == (3, 2)
        assert (await history.restore()).snapshot() == state.snapshot()

    run(scenario)


def test_the_journal_does_not_grow_while_the_state_does_not(run, tmp_path):
    async def scenario(_, history, state):
        for turn in range(200):
            await commit(history, state, *(allocation(f"a{n}", slot=turn) for n in range(30)))
            if history.wants_snapshot:
                await history.save_snapshot(state.snapshot())
        assert (await history.restore()).snapshot() == state.snapshot()

    run(scenario)
    assert (tmp_path / "journal.db").stat().st_size < 100_000  # A tenth of what was written.


def test_restarts_do_not_put_off_a_snapshot(run):
    async def scenario(journal, history, state):
        await commit(history, state, *(allocation(f"a{n}") for n in range(100)))
        restarted = History(journal, smallest_log_bytes=10_000)
        await restarted.restore()
        assert restarted.wants_snapshot

    run(scenario)


def test_a_newer_format_is_refused_by_name(run):
    async def scenario(journal, history, _):
        await journal.append(1, msgpack.encode({"format": 99}))
        with pytest.raises(JournalError, match=r"journal\.db has records of format 99"):
            await history.restore()

    run(scenario)


def test_a_record_that_cannot_be_stored_fails_like_any_other_commit(run):
    async def scenario(journal, history, state):
        with pytest.raises(JournalError, match="one of the allocations cannot be stored"):
            await commit(history, state, allocation("a", slot=2**64))
        assert await journal.load() == ([], [])

    run(scenario)
