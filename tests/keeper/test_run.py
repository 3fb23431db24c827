import os
import signal

from roost.keeper import wire
from tests.node.samples import FOREVER, alive, lines, until

HOUR = 3600 * 10**9


def test_a_run_is_stopped_at_its_deadline_with_no_agent_and_by_the_next_keeper(keeper):
    script = "trap 'echo asked > said' USR1; touch ready; while :; do sleep 0.01; done"
    pid = keeper.start(script, deadline_ns=wire.steady_ns() + HOUR).pid
    until((keeper.home / "ready").exists)
    keeper.send(wire.Limit("r", wire.steady_ns() + 10**9, signal.SIGUSR1, 3 * 10**9))
    keeper.start("true", run="after")
    keeper.kill()
    keeper.launch()
    until(lambda: not alive(pid))
    keeper.replace()
    status = keeper.reaches("ended")
    assert (status.expired, lines(keeper.home / "said")) == (True, ["asked"])


def test_a_deadline_that_has_come_is_not_moved(keeper):
    keeper.start(FOREVER)
    keeper.send(wire.Limit("r", 1, signal.SIGTERM, HOUR))
    keeper.send(wire.Limit("r", None, signal.SIGTERM, HOUR))
    status = keeper.reaches("ended")
    assert (status.expired, os.WTERMSIG(status.wait_status)) == (True, signal.SIGTERM)


def test_a_start_that_comes_after_its_deadline_runs_nothing(keeper):
    status = keeper.start(FOREVER, deadline_ns=1)
    assert (status.state, status.expired, status.pid) == ("ended", True, 0)
