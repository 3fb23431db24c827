import os
import signal
import time

import pytest

from roost.keeper import wire
from roost.model.record import MILLISECOND, MINUTE
from tests.node.samples import FOREVER, alive, lines, until

CHILD = "sh -c 'echo $$ > child; exec sleep 60'"
ESCAPES = {
    "background": f"{CHILD} &",
    "setsid": f"setsid {CHILD} &",
    "double fork": f"(setsid {CHILD} &);",
    "no environment": f"(env -i {CHILD} &);",
    "all of them": f"sleep 0.05; (env -i setsid {CHILD} &);",
}


def test_output_is_whole_by_the_time_the_exit_is_told(keeper, tmp_path):
    keeper.start("seq 50000; echo oops > /dev/stderr; exit 7")
    assert os.waitstatus_to_exitcode(keeper.reaches("ended").wait_status) == 7
    assert len(lines(tmp_path / "r.stdout.0")) == 50000
    assert lines(tmp_path / "r.stderr.0") == ["oops"]


def test_a_repeated_start_starts_nothing(keeper, tmp_path):
    for run in ("r", "r", "last"):
        keeper.start(f"echo {run} >> ran", run=run)
        keeper.reaches("ended", run=run)
    assert lines(tmp_path / "ran") == ["r", "last"]


def test_a_stubborn_task_gets_its_signal_and_is_killed_after_the_timeout(keeper, tmp_path):
    keeper.start("trap 'echo asked' USR1; echo ready; while :; do sleep 1 & wait $!; done")
    until(lambda: lines(tmp_path / "r.stdout.0"))
    asked_ns = time.time_ns()
    keeper.send(wire.Stop("r", signal.SIGUSR1, 500 * MILLISECOND))
    status = keeper.reaches("ended")
    assert status.wait_status == signal.SIGKILL
    assert status.ended_ns - asked_ns >= 500 * MILLISECOND
    assert lines(tmp_path / "r.stdout.0") == ["ready", "asked"]


def test_the_kill_signal_reaches_children(keeper, tmp_path):
    keeper.start(f"trap : TERM; setsid {CHILD}; echo $?")
    until(lambda: lines(tmp_path / "child"))
    keeper.send(wire.Stop("r", signal.SIGTERM, MINUTE))
    keeper.reaches("ended")
    assert lines(tmp_path / "r.stdout.0") == [str(128 + signal.SIGTERM)]


@pytest.mark.parametrize("escape", ESCAPES)
def test_no_child_outlives_the_main_process(keeper, tmp_path, escape):
    keeper.start(f"{ESCAPES[escape]} until [ -s child ]; do sleep 0.01; done")
    keeper.reaches("ended")
    until(lambda: not alive(lines(tmp_path / "child")[0]))


@pytest.mark.parametrize("escape", ESCAPES)
def test_the_end_of_one_run_spares_the_children_of_another(keeper, tmp_path, escape):
    keeper.start(FOREVER, run="other")
    keeper.start(f"{ESCAPES[escape]} {FOREVER}")
    [child] = until(lambda: lines(tmp_path / "child"))
    keeper.send(wire.Stop("other", signal.SIGKILL, 0))
    keeper.reaches("ended", run="other")
    assert alive(child)


def test_the_end_of_a_run_spares_its_namesake_under_another_keeper(keeper, second_keeper):
    keeper.start(FOREVER)
    namesake = second_keeper.start(FOREVER).pid
    keeper.send(wire.Stop("r", signal.SIGKILL, 0))
    keeper.reaches("ended")
    assert alive(namesake)
