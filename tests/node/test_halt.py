"""The cgroups here are plain folders, which list the test's own processes."""

import signal
import subprocess

import pytest

from roost.keeper.wire import CGROUP_PARENT, INIT_ARGV
from roost.node.drivers.cgroups import Cgroups
from roost.node.halt import halt_containers


@pytest.fixture
def contain(tmp_path):
    (tmp_path / "cgroup.controllers").touch()
    started = []

    def contain(script, cgroup):
        process = subprocess.Popen(["sh", "-c", script], stdout=subprocess.PIPE)
        started.append(process)
        process.stdout.readline()
        (tmp_path / cgroup).mkdir(parents=True)
        (tmp_path / cgroup / "cgroup.procs").write_text(f"{process.pid}\n0\n")
        return process

    yield contain
    for process in started:
        with process:
            process.kill()


def test_a_task_may_finish_and_nothing_waits_for_an_init(contain, tmp_path):
    slow = "trap 'sleep 0.3; exit 7' TERM; echo; while :; do sleep 0.1; done"
    task = contain(slow, f"{CGROUP_PARENT}/a")
    init = contain(f"trap '' TERM; echo; exec {' '.join(INIT_ARGV)}", f"{CGROUP_PARENT}/b")
    stranger = contain("echo; exec sleep 600", "system.slice/other")
    halt_containers(Cgroups(tmp_path), grace_s=3600)
    assert (task.wait(), init.wait(), stranger.poll()) == (7, -signal.SIGKILL, None)


def test_a_task_that_ignores_the_signal_is_killed(contain, tmp_path):
    task = contain("trap '' TERM; echo; exec sleep 600", f"{CGROUP_PARENT}/a/nested")
    halt_containers(Cgroups(tmp_path), grace_s=0.2)
    assert task.wait() == -signal.SIGKILL
