from msgspec.structs import replace

from roost.model.messages import Assignment
from roost.node.store.record_copies import RecordCopies
from roost.runner.allocation import received
from tests.node.samples import shell_job


def record_with(secret, run=""):
    assignment = Assignment(id="a", job_index=1, group="g", slot=0, order="run")
    record = received(assignment, shell_job(f"echo {secret}"), 0)
    return replace(record, tasks={n: replace(t, run=run) for n, t in record.tasks.items()})


def opened(folder):
    copies = RecordCopies(folder)
    copies.read()
    return copies


def test_a_copy_that_was_cut_short_gives_way_to_the_one_before_and_after(tmp_path):
    opened(tmp_path).write([record_with("x", "1"), record_with("x", "2"), record_with("x", "3")])
    file = tmp_path / "records" / "a"
    file.write_bytes(file.read_bytes()[:-5])
    assert RecordCopies(tmp_path).read() == [record_with("x", "2")]
    opened(tmp_path).write([record_with("x", "4")])
    assert RecordCopies(tmp_path).read() == [record_with("x", "4")]


def test_a_file_stays_short_however_often_tasks_and_agents_restart(tmp_path):
    for run in range(50):
        opened(tmp_path).write([record_with("x", str(run))])
    assert len((tmp_path / "records" / "a").read_bytes().splitlines()) <= 8
    assert RecordCopies(tmp_path).read() == [record_with("x", "49")]


def test_nothing_is_left_of_an_earlier_job(tmp_path):
    opened(tmp_path).write([record_with("hunter2", "1"), record_with("other", "2")])
    assert b"hunter2" not in (tmp_path / "records" / "a").read_bytes()
