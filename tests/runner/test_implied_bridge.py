"""Images in a group that asks for no network mode."""

import pytest

from roost.model.job import Service, Task
from roost.model.network import address_text
from roost.model.resources import PortLease
from roost.runner.events import ImageFetched, Wired
from roost.runner.records import ImageFacts
from tests.runner.bench import assignment
from tests.runner.wired import WiredBench

HTTP, ADMIN = PortLease("http", 20000, 80), PortLease("admin", 20001)
OLDER = PortLease("db", 20002, 6379, task="main")


def running(*others, services=(), leases=(), **config):
    image = Task(name="main", driver="docker", config={"image": "x"} | config, services=services)
    bench = WiredBench(networks=(), tasks=(image, *others))
    bench.assign(assignment(ports=leases))
    bench.tell(ImageFetched("a", "main", ImageFacts()))
    bench.tell(Wired())
    bench.started()
    return bench


def test_only_the_ports_that_an_image_names_lead_into_the_namespace():
    beside = Task(name="beside", driver="raw_exec")
    its_own = PortLease("db", 20003, task="beside")
    bench = running(beside, leases=(HTTP, ADMIN, OLDER, its_own), ports=["http"])
    assert bench.wire.namespaces[0].ports == (HTTP, OLDER)


@pytest.mark.parametrize("mode", ["host", "none"])
def test_an_image_with_a_mode_of_its_own_needs_no_namespace(mode):
    bench = running(network_mode=mode)
    assert (bench.status, bench.wire.namespaces) == ("running", ())


@pytest.mark.parametrize(
    ("settings", "is_own", "port"),
    [
        ({"port": "http"}, False, 20000),
        ({"port": "db", "address_mode": "host"}, False, 20002),
        ({"port": "db", "address_mode": "driver"}, True, 6379),
        ({"port": "9000", "address_mode": "driver"}, True, 9000),
    ],
)
def test_a_service_has_the_nodes_port_unless_it_asks_for_the_drivers(settings, is_own, port):
    bench = running(services=(Service(name="web", **settings),), leases=(HTTP, OLDER))
    own = address_text(bench.wire.namespaces[0].bridge_address)
    [listed] = bench.reports["a"].services
    assert (listed.address, listed.port) == (own if is_own else "", port)


def test_a_service_on_a_host_network_has_that_address():
    lease = PortLease("http", 20000, 80, host_network="lan", address="10.1.0.5")
    bench = running(services=(Service(name="web", port="http"),), leases=(lease,))
    assert bench.reports["a"].services[0].address == "10.1.0.5"
