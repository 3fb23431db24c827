from datetime import datetime

import pytest

from roost.model import commands
from roost.model.commands import Refused
from roost.model.cron import next_launch_ns, parse_cron
from roost.model.job import Periodic
from roost.model.record import SECOND
from tests.core.world import job, ns


def cron(expression="0 * * * *", release=1, **more):
    return job(type="batch", release=release, top={"Periodic": {"Specs": [expression], **more}})


def runs(world):
    return [each.job.removeprefix("default/") for each in world.state.children["default/web"]]


def dispatch(world, **options):
    return world.do(commands.DispatchJob("default/web", **options))


@pytest.fixture
def mailer(three):
    asks = {"Payload": "required", "MetaRequired": ["to"], "MetaOptional": ["tone"]}
    three.submit(job(type="batch", top={"ParameterizedJob": asks, "Meta": {"tone": "warm"}}))
    return three


def test_a_periodic_job_runs_nothing_itself_and_launches_on_time(three):
    assert three.submit(cron()).evaluation_id == ""
    three.wait("59m59s")
    assert (runs(three), three.status(), three.allocations()) == ([], "running", [])
    three.wait("1s")
    assert runs(three) == [f"web/periodic-{three.now_ns // SECOND}"]
    assert len(three.live(runs(three)[0])) == 1


@pytest.mark.parametrize("outage", ["0s", "2s", "5h30m"])
def test_a_restart_neither_loses_nor_doubles_a_run(three, outage):
    three.submit(cron())
    three.wait("59m59s")
    three.now_ns += ns(outage)
    three.restart()
    three.wait("1s")
    three.restart()
    assert len(runs(three)) == 1


def test_an_update_keeps_the_schedule_and_a_stop_ends_it(three):
    three.submit(cron())
    three.now_ns += ns("1h")
    three.submit(cron(release=2))
    three.stop()
    three.wait("3h")
    three.submit(cron())
    assert len(runs(three)) == 1


def test_prohibit_overlap_skips_runs_while_one_is_under_way(three):
    three.submit(cron(ProhibitOverlap=True))
    three.wait("3h30m")
    (first,) = runs(three)
    three.report("complete", *three.live(first))
    three.wait("30m")
    assert len(runs(three)) == 2


def test_forcing_twice_in_a_second_makes_two_runs(three):
    three.submit(cron())
    three.do(*[commands.ForcePeriodic("default/web")] * 2)
    assert len(runs(three)) == 2


def test_a_plan_of_a_parent_shows_one_run(three):
    assert three.plan(cron()).evaluation.changes["g"].place == 1


@pytest.mark.parametrize(
    ("expression", "start", "expected"),
    [
        ("30 2 * * *", "2027-03-27T12:00+01", ["2027-03-28T03:00+02", "2027-03-29T02:30+02"]),
        ("30 2 * * *", "2027-10-30T12:00+02", ["2027-10-31T02:30+02", "2027-11-01T02:30+01"]),
        ("30 2 * * *", "2027-10-31T02:10+01", ["2027-11-01T02:30+01"]),
        ("0 * * * *", "2027-10-31T01:30+02", ["2027-10-31T02:00+02", "2027-10-31T02:00+01"]),
        ("@daily", "2027-01-01T12:00+01", ["2027-01-02T00:00+01"]),
        ("0 0 L * ? 2030", "2027-01-01T12:00+01", ["2030-01-31T00:00+01"]),
        ("*/20 * * * * * *", "2027-01-01T12:00+01", ["2027-01-01T12:00:20+01"]),
    ],
)
def test_times_follow_the_zone_through_daylight_saving(expression, start, expected):
    periodic = Periodic(crons=(expression,), time_zone="Europe/Paris")
    at_ns = int(datetime.fromisoformat(start).timestamp()) * SECOND
    for each in expected:
        at_ns = next_launch_ns(periodic, at_ns)
        assert at_ns == datetime.fromisoformat(each).timestamp() * SECOND


@pytest.mark.parametrize("expression", ["", "* * *", "61 * * * *", "* * * * * 20x", "@never"])
def test_a_wrong_expression_is_refused(expression):
    with pytest.raises(ValueError, match=r"wrong|needs"):
        parse_cron(expression)


def test_a_dispatched_job_gets_its_payload_and_meta(mailer):
    child = mailer.state.current_version(dispatch(mailer, payload=b"hi", meta={"to": "a"}).job).spec
    assert (child.payload, child.meta) == ("aGk=", {"tone": "warm", "to": "a"})
    assert (len(mailer.live(child.id)), mailer.allocations()) == (1, [])


def test_one_idempotency_token_makes_one_job_even_in_one_commit_or_after_a_restart(mailer):
    order = commands.DispatchJob("default/web", b"hi", {"to": "a"}, "order-1")
    first, second = mailer.step(order, order).results
    mailer.restart()
    assert first.job == second.job == mailer.do(order).job
    assert len(runs(mailer)) == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"meta": {"to": "a"}}, "requires a payload"),
        ({"payload": b"x"}, 'meta keys "to"'),
        ({"payload": b"x", "meta": {"to": "a", "tome": "b"}}, 'did you mean "tone"'),
        ({"payload": bytes(20_000), "meta": {"to": "a"}}, "limit"),
    ],
)
def test_a_wrong_dispatch_launches_nothing(mailer, options, cause):
    with pytest.raises(Refused, match=cause):
        dispatch(mailer, **options)
    assert runs(mailer) == []
