import pytest

from roost.model.job import Check, Group, Network, Service, Task
from roost.model.network import Attachment
from roost.model.resources import PortLease
from roost.runner.endpoints import endpoint
from tests.runner.bench import assignment

OWN = "10.0.0.7"
IMAGE = Task(name="main", driver="docker")


def found(mode, service, check=None):
    group = Group(tasks=(IMAGE,), networks=(Network(mode=mode),))
    given = assignment(
        ports=(PortLease("http", 20000, 80), PortLease("admin", 20001, 81)),
        published=(PortLease("public", 443, 8443),),
        attachments=(Attachment("app", 7),) if "overlay" in mode else (),
    )
    return endpoint(given, group, 0x0A000007, "main", Service(**service), check and Check(**check))


@pytest.mark.parametrize(
    ("mode", "service", "expected"),
    [
        ("host", {"port": "http"}, ("", 20000, 0)),
        ("host", {"port": "http", "address_mode": "driver"}, (OWN, 80, 80)),
        ("host", {"port": "5432", "address": "db.test"}, ("db.test", 5432, 0)),
        ("bridge", {"port": "http"}, ("", 20000, 80)),
        ("bridge", {"port": "20000"}, ("", 20000, 80)),
        ("bridge", {"port": "9000"}, (OWN, 9000, 9000)),
        ("bridge", {"port": "9000", "address_mode": "host"}, ("", 9000, 0)),
        ("overlay/app", {"port": "9000"}, (OWN, 9000, 9000)),
        ("overlay/app", {"port": "public"}, ("", 443, 8443)),
    ],
)
def test_a_check_goes_where_the_catalogue_points(mode, service, expected):
    assert found(mode, service) == found(mode, service, {"type": "tcp"}) == expected


@pytest.mark.parametrize(
    ("service", "check", "expected"),
    [
        ({"port": "http"}, {"port": "admin"}, ("", 20001, 0)),
        ({"port": "http"}, {"address_mode": "driver"}, (OWN, 80, 80)),
        ({"port": "http", "address": "db.test"}, {"address_mode": "host"}, ("", 20000, 0)),
    ],
)
def test_a_checks_own_port_or_mode_takes_it_elsewhere(service, check, expected):
    assert found("host", service, check) == expected
