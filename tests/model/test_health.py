import pytest

from roost.model.health import RECHECKING, UNJUDGED


@pytest.mark.parametrize(
    ("start", "verdicts", "state", "has_served"),
    [
        (UNJUDGED, [], "unjudged", False),
        (UNJUDGED, [True], "healthy", True),
        (UNJUDGED, [False], "unhealthy", False),
        (UNJUDGED, [False, True], "healthy", True),
        (UNJUDGED, [True, False], "unhealthy", False),
        (RECHECKING, [], "rechecking", True),
        (RECHECKING, [True], "healthy", True),
        (RECHECKING, [False, False], "regressed", True),
    ],
)
def test_the_last_verdict_stands_and_earlier_service_is_remembered(
    start, verdicts, state, has_served
):
    health = start
    for now_ns, passes in enumerate(verdicts, 1):
        health = health.judged(passes, now_ns)
    assert (health.state, health.has_served, health.judged_ns) == (state, has_served, len(verdicts))
    assert health.verdict is (verdicts[-1] if verdicts else None)
