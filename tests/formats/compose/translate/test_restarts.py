from random import Random

import pytest

from roost.model.record import SECOND
from roost.runner.records import RestartWindow
from roost.runner.restart import GiveUp, next_restart


def restarts_in_place(group):
    """The delays before each restart of a container that always fails at once, up to 100."""
    window, now_ns, delays = RestartWindow(opened_ns=0), 0, []
    while len(delays) < 100:
        decision = next_restart(group.tasks[0].restart, window, now_ns + 1, Random(0))
        if isinstance(decision, GiveUp):
            break
        window, now_ns = decision.window, now_ns + 1 + decision.delay_ns
        delays.append(decision.delay_ns / SECOND)
    return delays


@pytest.mark.parametrize(
    ("keys", "in_place", "rescheduled", "may_finish"),
    [
        ("", 30, True, True),
        ("restart: on-failure", 30, True, True),
        ("restart: always", 30, True, False),
        ("restart: unless-stopped", 30, True, False),
        ("restart: no", 0, False, True),
        ("restart: on-failure:4", 4, False, True),
        ("deploy: {}", 6, True, False),
        ("deploy: {update_config: {failure_action: rollback}}", 1, True, False),
        ("deploy: {}, restart: no", 0, False, True),
        ("deploy: {restart_policy: {condition: none}}", 0, False, True),
        ("deploy: {restart_policy: {delay: 0s}}", 30, True, False),
        ("deploy: {restart_policy: {max_attempts: 3, delay: 1m, window: 5s}}", 3, False, False),
        ("deploy: {mode: global}", 100, False, False),
        ("deploy: {mode: replicated-job}", 3, False, False),
    ],
)
def test_a_container_that_ends_is_restarted_as_asked(
    compose, keys, in_place, rescheduled, may_finish
):
    group = compose.group(keys)
    assert len(restarts_in_place(group)) == in_place
    assert bool(group.reschedule and group.reschedule.unlimited) == rescheduled
    assert group.may_finish == may_finish


def test_a_long_delay_is_kept_every_time(compose):
    delays = restarts_in_place(compose.group("deploy: {restart_policy: {delay: 10m}}"))
    assert len(delays) == 100
    assert min(delays) >= 600


def test_a_service_that_is_awaited_to_complete_may_finish(compose):
    jobs = compose.jobs("""
        services:
          migrate: {image: app, deploy: {replicas: 1}}
          web: {image: app, depends_on: {migrate: {condition: service_completed_successfully}}}
    """)
    assert jobs["migrate"].groups[0].may_finish


@pytest.mark.parametrize(
    "keys",
    ["restart: often", "restart: on-failure:x", "deploy: {restart_policy: {condition: all}}"],
)
def test_an_unknown_condition_is_an_error(compose, keys):
    assert "it must be" in compose.error(keys)
