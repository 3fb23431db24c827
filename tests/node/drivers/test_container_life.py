"""The keeper's part: a container's start, end and remains."""

import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from roost.keeper import wire
from roost.keeper.cgroups import Cgroup
from roost.model.job import Resources
from roost.model.record import SECOND
from tests.node.samples import alive, until

GATED = "until [ -e /local/gate ]; do sleep 0.01; done"


def children(keeper):
    return [each for each in psutil.Process(keeper.pid).children() if alive(each.pid)]


@pytest.mark.parametrize("pid_mode", ["private", "host"])
def test_an_exit_takes_every_process_and_leaves_nothing(tasks, pid_mode):
    tasks.start(f"(env -i setsid sleep 60 &); {GATED}; exit 3", config={"pid_mode": pid_mode})
    assert tasks.leftovers()
    assert str(tasks.keeper.home) not in Path("/proc/self/mountinfo").read_text()
    (tasks.folders.local / "gate").touch()
    assert tasks.end().exit_code == 3
    assert (tasks.leftovers(), children(tasks.keeper)) == ([], [])


def test_a_failed_start_leaves_nothing(tasks):
    assert tasks.finish(config={"command": "nonesuch"}).stage == "Driver Failure"
    assert (tasks.leftovers(), children(tasks.keeper)) == ([], [])


def test_tasks_that_exit_at_once_side_by_side_each_keep_their_status(tasks):
    starts = [tasks.prepare(f"exit {code}") for code in range(8)]
    for start in starts:
        tasks.keeper.send(start)
    ends = [tasks.keeper.reaches("ended", "failed", run=start.run) for start in starts]
    assert [end.wait_status for end in ends] == [code << 8 for code in range(8)]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_a_task_that_has_no_handler_for_it(tasks, number):
    tasks.start()
    tasks.keeper.send(wire.Stop(tasks.run, number, 3600 * SECOND))
    assert tasks.end().signal == number


def test_a_task_may_handle_its_signal_and_is_killed_if_it_ignores_it(tasks):
    for trap, timeout_ns, code in (("exit 5", 3600 * SECOND, 5), ("", SECOND // 10, 137)):
        tasks.start(f"trap '{trap}' TERM; touch /tmp/{code}; while :; do sleep 0.01; done")
        until((tasks.folders.tmp / str(code)).exists)
        tasks.keeper.send(wire.Stop(tasks.run, signal.SIGTERM, timeout_ns))
        assert tasks.end().exit_code == code


def test_orphans_are_reaped(tasks):
    script = "pid=$(sleep 0.05 >/dev/null & echo $!); while [ -e /proc/$pid ]; do sleep 0.01; done"
    assert tasks.finish(script).exit_code == 0


def test_the_end_of_an_older_run_spares_a_container(tasks):
    tasks.keeper.start("exec sleep 60")
    pid = tasks.start().pid
    tasks.keeper.send(wire.Stop("r", signal.SIGTERM, SECOND))
    tasks.keeper.reaches("ended")
    assert tasks.finish("true").exit_code == 0
    assert alive(pid)


def test_a_container_outlives_its_keeper_with_its_output(tasks):
    pid = tasks.start(f"{GATED}; echo meanwhile; touch /tmp/said; exec sleep 60").pid
    tasks.keeper.kill()
    (tasks.folders.local / "gate").touch()
    until((tasks.folders.tmp / "said").exists)
    tasks.keeper.replace()
    assert tasks.keeper.reaches("running", run=tasks.run).pid == pid
    pids = Cgroup(tasks.cgroup).pids()
    tasks.keeper.send(wire.Stop(tasks.run, signal.SIGTERM, 3600 * SECOND))
    tasks.end()
    assert (tasks.log("stdout"), tasks.leftovers()) == (["meanwhile"], [])
    assert not any(map(alive, pids))


def test_a_container_is_found_if_its_keeper_died_while_it_started(tasks, tmp_path):
    start = tasks.prepare("echo once; exec sleep 60")
    slow, gate = tmp_path / "slow-runtime", tmp_path / "gate"
    wait = f"touch {slow}.called; until [ -e {gate} ]; do sleep 0.01; done"
    slow.write_text(f'#!/bin/sh\n{wait}; exec {start.program} "$@"')
    slow.chmod(0o755)
    tasks.keeper.send(start._replace(program=str(slow)))
    until(slow.with_suffix(".called").exists)
    tasks.keeper.kill()
    tasks.keeper.replace()
    starter = tasks.keeper.statuses[tasks.run].pid
    gate.touch()
    until(lambda: json.loads(tasks.record.read_text())["status"]["pid"] != starter)
    until(lambda: tasks.log("stdout") == ["once"])
    tasks.keeper.send(wire.Stop(tasks.run, signal.SIGTERM, 3600 * SECOND))
    tasks.end()
    assert tasks.leftovers() == []


def test_running_out_of_memory_without_a_keeper_is_found_out_later(tasks):
    pid = tasks.start(f"{GATED}; exec tail /dev/zero", resources=Resources(memory_mb=32)).pid
    tasks.keeper.kill()
    (tasks.folders.local / "gate").touch()
    until(lambda: not alive(pid))
    tasks.keeper.replace()
    assert tasks.end().out_of_memory
    assert tasks.leftovers() == []


def test_what_an_earlier_boot_left_is_removed(tasks):
    tasks.start()
    tasks.keeper.kill()
    pids = Cgroup(tasks.cgroup).pids()
    os.kill(min(pids, key=lambda pid: psutil.Process(pid).uids().real), signal.SIGKILL)  # Its init.
    until(lambda: not any(map(alive, pids)))
    tasks.record.write_text(json.dumps(json.loads(tasks.record.read_text()) | {"boot_id": "old"}))
    tasks.keeper.replace()
    assert tasks.end().earlier_boot
    assert tasks.leftovers() == []


def test_deleting_the_keepers_folder_ends_its_containers(tasks):
    tasks.start()
    cgroup = Cgroup(tasks.cgroup)
    pids = cgroup.pids()
    shutil.rmtree(tasks.keeper.folder)
    until(lambda: not alive(tasks.keeper.pid))
    assert not any(map(alive, pids))
    assert list(Path("/sys/fs/cgroup").glob(f"**{cgroup.path}")) == []
