"""A journal and snapshots open whole, as a release wrote them and as this code writes them."""

import asyncio
import shutil
from contextlib import AsyncExitStack
from random import Random

import pytest
from msgspec import msgpack

from roost.core.step import Core
from roost.journal.history import History
from roost.journal.snapshot_file import Decoder, Reader, read
from roost.journal.sqlite import SqliteJournal
from roost.state.committed import Committed
from tests.journal.make_fixtures import FOLDER, ITEMS, LATER_TABLES, PASSPHRASE, TOKEN, write_files
from tests.server.keys import derived_keyring
from tests.state.test_codec import as_stored, holds, without_acknowledgements

ADD_IT = "in make_fixtures.py, give a new table a row, and list it in LATER_TABLES"


@pytest.fixture(scope="module", params=["released", "new"])
def files(request, tmp_path_factory):
    """Their folder, and the tables that they lack."""
    if request.param == "released":
        return FOLDER, LATER_TABLES
    write_files(folder := tmp_path_factory.mktemp("fixtures") / "new")
    return folder, set()


def empty_tables(state):
    return {name for name, table in state.by_name.items() if not table}


def test_the_journal_opens_with_a_row_of_every_table(files, tmp_path):
    folder, lacking = files

    async def load():
        path = shutil.copy(folder / "journal.db", tmp_path / "journal.db")
        async with AsyncExitStack() as stack:
            stack.push_async_callback((journal := SqliteJournal(path)).close)
            return await History(journal).restore()

    state = asyncio.run(load())
    assert empty_tables(state) == lacking, ADD_IT
    keyring = derived_keyring(tmp_path, state.cluster, TOKEN)
    assert keyring.unseal(state.cluster, state.variables["default/a"]) == ITEMS
    assert Core(state, Random(0)).step([], state.cluster.create_ns).faults == []


@pytest.mark.parametrize("name", ["plain.snap", "encrypted.snap"])
def test_the_snapshot_opens_with_every_field_of_every_table(files, name):
    folder, lacking = files
    state, decoder = Committed(), Decoder()
    for frame in read([(folder / name).read_bytes()], Reader(PASSPHRASE)):
        if part := decoder.decode(frame):
            state.apply(part)
            envelope = msgpack.decode(frame)
            for table, stored in envelope["put"].items():
                rows = as_stored(table, part.rows[table].values(), envelope["format"])
                assert holds(rows, without_acknowledgements(table, stored)), table
    assert empty_tables(state) == lacking, ADD_IT
    assert decoder.finish().keys.keys() == {key.id for key in state.cluster.keyring}
