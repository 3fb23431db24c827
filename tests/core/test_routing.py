import pytest

from roost.api.router_job import IMAGE, router_job
from roost.model.commands import Refused
from roost.model.record import HOUR, MINUTE
from roost.model.routing.records import EnableRouting, Issued, NewKeys, NoteOrder, RoutingSpec
from roost.model.routing.rules import read_rule
from roost.model.routing.tags import read_one_line, site_of
from tests.core.world import job

HOST = "app.example.com"
ROUTER = "traefik.http.routers.web"


def tagged(*tags, name="web"):
    return job(name, Services=[{"Name": name, "Provider": "nomad", "Tags": list(tags)}])


def enable(world):
    """With the cluster as the issuer, since that waits for no proxy."""
    spec = RoutingSpec(issuer="cluster", image=IMAGE)
    world.do(EnableRouting(spec, router_job(spec), NewKeys("k", b"", "", "")))


def order(world):
    return world.state.hosts[HOST].order


def issue(world, life_ns):
    times = {"valid_from_ns": world.now_ns, "expires_ns": world.now_ns + life_ns}
    names = {"id": HOST, "names": (HOST,), "issuer": "cluster", "serial": "1"}
    issued = Issued(**times, **names, key_id="k", sealed=b"")
    world.do(NoteOrder(HOST, order(world), issued))


@pytest.fixture
def routed(world):
    enable(world)
    world.submit(tagged(f"roost.route={HOST}"))
    return world


def test_a_certificate_is_renewed_after_two_thirds_of_its_life_by_any_leader(routed):
    issue(routed, 90 * HOUR)
    routed.restart()
    routed.wait("59h")
    assert not order(routed)
    routed.wait("1h")
    assert order(routed)


def test_failed_orders_keep_the_old_certificate_and_stay_under_five_an_hour(routed):
    issue(routed, 90 * HOUR)
    routed.wait("60h")
    failures = 0
    for _ in range(HOUR // MINUTE):
        if order(routed):
            routed.do(NoteOrder(HOST, order(routed), error="it refuses"))
            failures += 1
        routed.wait("1m")
    assert (failures, len(routed.state.certificates)) == (4, 1)
    enable(routed)
    assert order(routed)


def test_a_name_that_returns_needs_no_new_order(routed):
    issue(routed, 90 * HOUR)
    routed.stop(purge=True)
    assert not routed.state.hosts
    routed.submit(tagged(f"roost.route={HOST}"))
    assert not order(routed)


def test_jobs_share_a_name_but_not_a_route(routed):
    routed.submit(tagged(f"roost.route={HOST}/api", name="api"))
    with pytest.raises(Refused, match="job api has the same route"):
        routed.submit(tagged(f"roost.route={HOST.upper()}/api/", name="copy"))


@pytest.mark.parametrize(
    ("rule", "hosts"),
    [
        ("Host(`a.test`, `B.test`) && Path(`/`)", {"a.test", "b.test"}),
        ("Host(`a.test`) || Path(`/`)", set()),
        ("Host(`a.test`) && Path(`/`) || Path(`/b`)", set()),
        ("!Host(`a.test`)", set()),
        ("Host(`a.test`) && (Path(`/`) || Host(`b.test`))", {"a.test"}),
    ],
)
def test_a_rule_names_hosts_only_if_it_can_match_no_other(rule, hosts):
    assert read_rule(rule).hosts == hosts
    assert read_rule(read_rule(rule).text) == read_rule(rule)


@pytest.mark.parametrize(
    "text", ["", "https://a.test", "a.test`) || Host(`b.test", "a.test/`", "a.test -> 70000", "*.a"]
)
def test_a_line_that_is_no_route_is_refused(text):
    with pytest.raises(ValueError, match="is not a"):
        read_one_line(text)


@pytest.mark.parametrize(
    "tag",
    [
        f"{ROUTER}.middleware=login",
        f"{ROUTER}.tls.options=clients@file",
        f"{ROUTER}.entrypoints=internal",
        f"{ROUTER}.service=api@internal",
        f"{ROUTER}.priority=${{NOMAD_ALLOC_INDEX}}",
    ],
)
def test_a_router_with_any_fault_is_left_out_and_named(tag):
    site = site_of(tagged(f"{ROUTER}.rule=Host(`a.test`)", tag))
    assert not site.routes
    assert site.troubles[0].startswith('The router "web" is left out')


def test_a_port_of_the_proxy_is_refused_with_its_holder(world):
    def published(name):
        port = {"Label": "http", "Value": 80, "HostNetwork": "ingress"}
        return job(name, Networks=[{"Mode": "overlay/app", "ReservedPorts": [port]}])

    world.submit(published("nginx"))
    with pytest.raises(Refused, match="job nginx of the namespace default publishes it"):
        enable(world)
    world.stop("nginx", purge=True)
    enable(world)
    with pytest.raises(Refused, match="the cluster's own router"):
        world.submit(published("nginx"))


def test_a_version_without_the_tag_gives_the_name_up(routed):
    routed.submit(job())
    assert not routed.state.hosts
