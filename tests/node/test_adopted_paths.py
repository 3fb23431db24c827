import pytest
from msgspec.structs import replace

from roost.host.errors import StartupError
from roost.model.allowances import Allowances, Need
from roost.model.messages import Assignment
from roost.model.stack import STACK_META
from roost.model.task_state import TaskState
from roost.node.drivers.docker.host import allowed_path
from roost.node.drivers.driver import CannotStart
from roost.node.volumes.adopted_paths import FILE, adopted_paths
from roost.runner.records import AllocationRecord, TaskRecord
from tests.node.samples import shell_job


def record(*binds, stack="shop", started_ns=1):
    job = shell_job(driver="docker", config={"image": "app", "volumes": list(binds)})
    return AllocationRecord(
        assignment=Assignment(id="a", job_index=1, group="g", slot=0, order="run"),
        job=replace(job, meta={STACK_META: stack} if stack else {}),
        tasks={"main": TaskRecord(TaskState(started_ns=started_ns))},
    )


def test_only_the_folders_that_a_stack_had_are_adopted_and_only_once(tmp_path):
    data, site, other, link = (tmp_path / name for name in ("data", "site", "other", "link"))
    for folder in (data, site, other):
        folder.mkdir()
    link.symlink_to(other)
    records = [
        record(f"{data}:/d", f"{data}:/again:ro", f"{site}:/s:ro", f"{link}:/l", "/dev:/host"),
        record(f"{other}:/o", started_ns=0),
        record(f"{other}:/o", stack=""),
    ]
    expected = {"default/shop": {str(data): "rw", str(site): "ro"}}
    assert adopted_paths(tmp_path, records) == expected
    assert adopted_paths(tmp_path, [record(f"{other}:/o")]) == expected


@pytest.mark.parametrize(
    ("stack", "path", "read_only", "is_met"),
    [
        ("default/shop", "/p/data", False, True),
        ("default/shop", "/p/data/wal", False, True),
        ("default/shop", "/p/site", True, True),
        ("default/shop", "/p/site", False, False),
        ("default/shop", "/p", True, False),
        ("default/blog", "/p/data", True, False),
        ("other/shop", "/p/data", True, False),
    ],
)
def test_an_adopted_path_is_its_own_stacks_alone(stack, path, read_only, is_met):
    allowances = Allowances(adopted={"default/shop": {"/p/data": "rw", "/p/site": "ro"}})
    assert allowances.for_stack(stack).meet(Need("host-path", path, read_only)) == is_met


def test_a_link_in_the_place_of_an_adopted_folder_is_refused(tmp_path):
    (data := tmp_path / "data").symlink_to(tmp_path)
    allowances = Allowances(adopted={"s": {str(data): "rw"}}).for_stack("s")
    with pytest.raises(CannotStart, match="which this node does not allow"):
        allowed_path(Need("host-path", str(data)), allowances)


def test_a_damaged_list_is_named(tmp_path):
    (tmp_path / FILE).write_text("[")
    with pytest.raises(StartupError, match=FILE):
        adopted_paths(tmp_path, [])
