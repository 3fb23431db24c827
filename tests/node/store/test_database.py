import sqlite3
from contextlib import closing

import pytest

from roost.host.errors import StartupError
from roost.model.messages import Assignment, Stamp
from roost.model.overlay import Overlay, PeerEntry
from roost.node.store.database import opened_store
from roost.runner.allocation import received
from tests.node.samples import shell_job


def test_what_is_written_is_read_back(tmp_path):
    stamp = Stamp("c", 0, 1, 2)
    a, b = (
        received(Assignment(id=id, job_index=1, group="g", slot=0, order="run"), shell_job(), 1)
        for id in "ab"
    )
    with opened_store(tmp_path / "db") as first:
        first.write(None, "", [a, b], [])
        first.write(stamp, "192.0.2.1", [], ["a"])
    with opened_store(tmp_path / "db") as second:
        assert (second.node_id, second.address) == (first.node_id, "192.0.2.1")
        assert (second.stamp, second.allocations) == (stamp, [b])


def test_a_newer_format_is_refused_by_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(StartupError, match="db has format 99"), opened_store(tmp_path / "db"):
        pass


def test_a_damaged_file_with_no_identity_beside_it_is_refused_and_left_as_it_is(tmp_path):
    (tmp_path / "db").write_text("damaged" * 100)
    with pytest.raises(StartupError, match="not a database"), opened_store(tmp_path / "db"):
        pass
    assert (tmp_path / "db").read_text() == "damaged" * 100


@pytest.mark.parametrize(
    "harm",
    [
        "PRAGMA user_version = 1684106529",
        "UPDATE node SET id = 'rubbish'",
        "UPDATE allocations SET record = x'7b00'",
        "DELETE FROM node",
        "DROP TABLE allocations",
    ],
)
def test_damage_that_sqlite_does_not_notice_is_mended_too(tmp_path, harm):
    order = Assignment(id="a", job_index=1, group="g", slot=0, order="run")
    records = [received(order, shell_job(), 1)]
    with opened_store(tmp_path / "db") as first:
        first.write(None, "", records, [])
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as database:
        database.execute(harm)
    with opened_store(tmp_path / "db") as second:
        assert (second.node_id, second.allocations) == (first.node_id, records)


def test_the_overlay_is_there_for_the_next_agent(tmp_path):
    overlay = Overlay(cluster_range="198.18.0.0/15", peers=(PeerEntry("n1", "192.0.2.1", 1),))
    with opened_store(tmp_path / "node.db") as store:
        for _ in range(2):
            store.write(None, "", (), (), overlay)
    with opened_store(tmp_path / "node.db") as store:
        assert store.overlay == overlay
