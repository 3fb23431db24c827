from random import Random

import pytest

from roost.model.record import MINUTE, SECOND
from roost.runner.records import RestartWindow
from roost.runner.restart import GiveUp, Restart, next_restart
from tests.runner.bench import policy


def decide(restart_policy, used, after_ns, seed=0):
    return next_restart(
        restart_policy, RestartWindow(SECOND, used), SECOND + after_ns, Random(seed)
    )


@pytest.mark.parametrize(
    ("attempts", "used", "after_ns", "kind"),
    [
        pytest.param(2, 0, MINUTE, Restart, id="first attempt"),
        pytest.param(2, 1, MINUTE, Restart, id="last attempt"),
        pytest.param(2, 2, MINUTE, GiveUp, id="used up"),
        pytest.param(2, 2, 11 * MINUTE, Restart, id="a new interval"),
        pytest.param(0, 0, 11 * MINUTE, GiveUp, id="none allowed"),
    ],
)
def test_attempts_are_counted_within_an_interval(attempts, used, after_ns, kind):
    assert isinstance(decide(policy(attempts), used, after_ns), kind)


def test_the_delay_is_lengthened_by_up_to_a_quarter():
    delays = [decide(policy(), 0, 0, seed).delay_ns for seed in range(200)]
    assert 4 * SECOND <= min(delays) < 4.1 * SECOND
    assert 4.9 * SECOND < max(delays) <= 5 * SECOND


def test_mode_delay_waits_for_the_end_of_the_interval():
    decision = decide(policy(mode="delay"), 2, 3 * MINUTE)
    assert decision.delay_ns == 7 * MINUTE
    assert "7m0s" in decision.reason
