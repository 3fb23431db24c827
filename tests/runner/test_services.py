from roost.model.job import Service
from roost.model.record import SECOND
from roost.model.resources import PortLease
from roost.runner.events import RunsListed
from tests.runner.bench import Bench, assignment, job, with_group
from tests.runner.test_checks import answer, checked


def names(bench):
    return [each.name for each in bench.reports["a"].services]


def is_healthy(bench):
    return bench.reports["a"].services[0].healthy


def test_a_groups_service_is_listed_from_the_start_and_a_tasks_while_it_runs():
    spec = job(services=(Service(name="own"),), group_delay_ns=SECOND)
    bench = Bench(with_group(spec, services=(Service(name="shared"),)))
    for order, expected in (("wait", []), ("run", ["shared"])):
        bench.assign(assignment(order=order))
        assert names(bench) == expected
    bench.started()
    assert names(bench) == ["shared", "own"]
    bench.exits(1)
    assert names(bench) == []
    bench.wait(5)
    bench.started()
    assert names(bench) == ["shared", "own"]
    bench.assign(assignment(order="stop"))
    assert (names(bench), bench.stops) == ([], [])


def test_a_service_has_the_nodes_port_unless_it_names_an_address_and_a_number():
    services = (Service(name="a", port="http"), Service(name="b", address="db.test", port="5432"))
    lease = PortLease(label="http", value=20000, to=80)
    bench = Bench(job(services=services)).launch(ports=(lease,))
    places = [(each.address, each.port) for each in bench.reports["a"].services]
    assert places == [("", 20000), ("db.test", 5432)]


def test_a_service_is_healthy_by_its_checks_and_a_new_agent_does_not_doubt_it():
    bench = checked(watch=None, type="script")
    assert not is_healthy(bench)
    answer(bench, "passing")
    bench.crash()
    bench.tell(RunsListed(("a.1",)))
    assert is_healthy(bench)
    answer(bench, "critical")
    assert not is_healthy(bench)
