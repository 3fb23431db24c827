import json
import os
import shutil
import signal
import subprocess

import pytest

from roost.keeper import wire
from tests.node.samples import FOREVER, alive, lines, until

GATE = "until [ -e gate ]; do sleep 0.01; done"


def edit_record(keeper, **changes):
    path = keeper.folder / "runs" / "r.json"
    record = json.loads(path.read_text())
    status = record["status"] | changes.pop("status", {})
    path.write_text(json.dumps(record | changes | {"status": status}))


def test_an_exit_without_an_agent_is_kept_until_it_is_released(keeper, tmp_path):
    keeper.start(f"{GATE}; exit 3")
    keeper.hang_up()
    (tmp_path / "gate").touch()
    until(lambda: not alive(keeper.pid))
    keeper.replace()
    assert os.waitstatus_to_exitcode(keeper.statuses["r"].wait_status) == 3
    keeper.send(wire.Release("r"))
    until(lambda: not list((keeper.folder / "runs").iterdir()))


def test_a_task_and_its_output_survive_the_keeper(keeper, tmp_path):
    pid = keeper.start(f"echo before; {GATE}; echo between; : > wrote; {FOREVER}").pid
    until(lambda: lines(tmp_path / "r.stdout.0"))
    keeper.kill()
    (tmp_path / "gate").touch()
    until((tmp_path / "wrote").exists)
    keeper.replace()
    assert (keeper.statuses["r"].state, keeper.statuses["r"].pid) == ("running", pid)
    keeper.send(wire.Stop("r", signal.SIGTERM, 10**10))
    assert keeper.reaches("ended").wait_status in (
        signal.SIGTERM,
        None,
    )  # It depends on the kernel.
    assert lines(tmp_path / "r.stdout.0") == ["before", "between"]


def test_a_task_that_ended_between_keepers_leaves_no_child_and_no_false_status(keeper, tmp_path):
    pid = keeper.start(f"setsid sleep 60 & echo $! > child; {GATE}; exit 3").pid
    keeper.kill()
    (tmp_path / "gate").touch()
    until(lambda: not alive(pid))
    keeper.replace()
    assert keeper.reaches("ended").wait_status in (3 << 8, None)
    assert not alive(lines(tmp_path / "child")[0])


@pytest.mark.parametrize("differs", ["boot_id", "start_ticks"])
def test_a_stranger_with_a_tasks_old_pid_is_left_alone(keeper, differs):
    keeper.start("true")
    keeper.reaches("ended")
    keeper.kill()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as stranger:
        running = {"state": "running", "pid": stranger.pid, "wait_status": None}
        edit_record(keeper, status=running, **{differs: 1})
        keeper.replace()
        status = keeper.reaches("ended")
        assert (status.wait_status, status.earlier_boot) == (None, differs == "boot_id")
        assert stranger.poll() is None


def test_a_second_keeper_leaves_the_first_in_charge(keeper):
    keeper.start(FOREVER)
    first = keeper.pid
    keeper.hang_up()
    keeper.replace()
    assert keeper.pid == first


def test_a_keeper_whose_folder_is_deleted_ends_its_tasks_and_itself(keeper):
    pid = keeper.start(FOREVER).pid
    shutil.rmtree(keeper.folder)
    keeper.hang_up()
    until(lambda: not alive(keeper.pid))
    assert not alive(pid)


def test_a_torn_record_is_dropped_and_a_newer_one_refused(keeper):
    keeper.start("true")
    keeper.reaches("ended")
    keeper.kill()
    (keeper.folder / "runs" / "torn.json").write_text('{"sta')
    keeper.replace()
    assert list(keeper.statuses) == ["r"]
    keeper.kill()
    edit_record(keeper, format=99)
    assert "r.json has format 99" in keeper.launch(check=False).stderr
