from roost.model.job import EphemeralDisk, Template
from roost.model.messages import VolumeReport
from roost.runner.ended import StickyDiskDeleted
from roost.runner.events import RunEnded, RunStarted
from tests.runner.bench import Bench, assignment, job, with_group

STICKY = with_group(job(), ephemeral_disk=EphemeralDisk(sticky=True))


def left_out(spec=STICKY):
    """A restored server does not list the allocation, which then stops."""
    bench = Bench(spec).launch()
    bench.assign_all()
    bench.exits(0)
    return bench


def test_an_ended_allocation_is_stored_without_its_settings():
    template = Template(data="hunter2", destination="secrets/x")
    settings = {"env": {"PASSWORD": "hunter2"}, "config": {"args": ["hunter2"]}}
    bench = Bench(job(meta={"key": "hunter2"}, templates=(template,), **settings))
    bench.assign(assignment())
    assert b"hunter2" in bench.stored["a"]
    bench.assign(assignment(order="stop"))
    assert (bench.status, b"hunter2" in bench.stored["a"]) == ("complete", False)
    bench.assign_all(assignment())  # A restored server sends the job again.
    assert b"hunter2" not in bench.stored["a"]


def test_a_sticky_disk_that_a_full_list_leaves_out_is_kept_and_named():
    bench = left_out()
    bench.crash()
    (disk,) = bench.runner.sticky_disks
    assert (bench.deleted, disk.allocation_id, disk.job_id, disk.slot) == ([], "a", "web", 0)


def test_files_that_are_not_sticky_go_with_the_allocation():
    assert left_out(job()).deleted == ["a"]


def test_a_kept_disk_goes_when_the_server_removes_it():
    bench = left_out()
    bench.assign_all()
    assert bench.deleted == []
    bench.assign(removed=("a",))
    assert (bench.deleted, bench.runner.sticky_disks) == (["a"], ())


def test_a_removal_holds_though_a_full_list_comes_before_the_tasks_end():
    bench = Bench(STICKY).launch()
    bench.assign(removed=("a",))
    bench.assign_all()
    bench.exits(0)
    assert bench.deleted == ["a"]


def test_the_next_allocation_of_the_slot_inherits_a_kept_disk_before_an_older_one():
    bench = Bench(STICKY).launch("old")
    bench.assign(assignment("old", "stop"))
    bench.exits(0, id="old")
    bench.wait(5)
    bench.launch("a", inherits=("old",))
    bench.assign_all(assignment("old", "ended"), assignment("new", inherits=("old",)))
    bench.exits(0)
    assert bench.starts[-1].inherits == ("a", "old")


def test_a_sticky_disk_that_pressure_took_is_reported():
    bench = left_out()
    assert bench.tell(StickyDiskDeleted("a")).volumes == (VolumeReport("a", "deleted"),)
    assert bench.deleted == ["a"]


def test_nothing_starts_beside_a_run_that_no_record_tells_of():
    bench = Bench()
    bench.tell(RunStarted("a.1", 1))
    bench.assign(assignment())
    assert bench.starts == []
    bench.tell(RunEnded("a.1", 1, 2, 0))
    assert (len(bench.starts), bench.state().failures) == (1, 0)
