import pytest

from tests.formats.compose.translate.on_node import settings


def test_services_meet_on_the_stacks_own_network(compose):
    stack = compose.web("")
    assert [(n.name, n.subnet, n.external) for n in stack.networks] == [("shop_default", "", False)]
    aliases = stack.jobs[0].groups[0].aliases_on("shop_default")
    assert {*stack.jobs[0].groups[0].service_names, *aliases} == {"shop-web", "shop_web", "web"}


def test_aliases_and_links_belong_to_their_networks(compose):
    [db] = compose.jobs("""
        services:
          db:
            image: app
            container_name: pg
            hostname: db.local
            networks: {back: {aliases: [store]}, admin: {}}
          web: {image: app, links: ["db:database"], networks: [back]}
        networks: {back: {}, admin: {}}
    """)["db"].groups
    everywhere = {"db", "shop_db", "pg", "db.local"}
    assert set(db.aliases_on("shop_admin")) == everywhere
    assert set(db.aliases_on("shop_back")) == everywhere | {"store", "database"}


def test_a_network_may_be_external_or_have_a_subnet(compose):
    stack = compose.web(
        "networks: [edge, own]",
        "networks: {edge: {external: true}, own: {ipam: {config: [{subnet: 10.5.0.1/24}]}}}",
    )
    assert [(n.name, n.subnet, n.external, n.place.line) for n in stack.networks] == [
        ("edge", "", True, 5),
        ("shop_own", "10.5.0.0/24", False, 5),
    ]


def test_the_network_with_the_highest_priority_comes_first_and_has_the_groups_settings(compose):
    group = compose.group(
        "networks: {a: {}, b: {priority: 9}, c: {gw_priority: 1}}, dns: 1.1.1.1, ports: ['80:80']",
        "networks: {a: {}, b: {}, c: {}}",
    )
    assert group.overlays == ["shop_c", "shop_b", "shop_a"]
    assert (group.networks[0].dns.servers, len(group.networks[0].reserved_ports)) == (
        ("1.1.1.1",),
        1,
    )


@pytest.mark.parametrize(
    ("keys", "rest", "mode"),
    [
        ("network_mode: host", "", "host"),
        ("network_mode: none", "", "none"),
        ("networks: [outside]", "networks: {outside: {external: true, name: host}}", "host"),
    ],
)
def test_a_service_may_join_no_network(compose, keys, rest, mode):
    stack = compose.web(f"{keys}, hostname: box, dns: 1.1.1.1, extra_hosts: ['a:10.0.0.1']", rest)
    [group] = stack.jobs[0].groups
    network = settings(group.tasks[0]).network
    assert (stack.networks, stack.warnings, group.has_namespace) == ((), (), False)
    assert (network.mode, network.hostname, network.dns_servers) == (mode, "box", ("1.1.1.1",))
    assert network.extra_hosts == (("a", "10.0.0.1"),)


def test_dockers_bridge_is_the_nodes(compose):
    assert [each.mode for each in compose.group("network_mode: bridge").networks] == ["bridge"]


@pytest.mark.parametrize(
    ("keys", "rest", "start"),
    [
        ("network_mode: 'container:x'", "", "services.web.network_mode: "),
        ("", "networks: {default: {driver: macvlan}}", "networks.default.driver: "),
        ("", "networks: {default: {name: 'a b'}}", "networks.default.name: "),
        ("", "networks: {default: {name: ingress}}", "networks.default.name: "),
        ("", "networks: {default: {ipam: {config: [{subnet: x}]}}}", "networks.default.ipam"),
        ("", "networks: {default: {ipam: {config: [{subnet: 10.0.0.0/8}]}}}", "networks.default"),
    ],
)
def test_a_network_that_roost_cannot_make_is_an_error(compose, keys, rest, start):
    assert compose.error(keys, rest).startswith(start)


def test_a_fixed_address_is_for_one_replica_in_a_stated_subnet(compose):
    keys = "networks: {default: {ipv4_address: 10.5.0.2}}"
    rest = "networks: {default: {ipam: {config: [{subnet: 10.5.0.0/24}]}}}"
    assert compose.web(keys, rest).jobs[0].groups[0].networks[0].address == "10.5.0.2"
    assert "only one replica's" in compose.warning(f"{keys}, scale: 2", rest)
    assert "needs a subnet" in compose.error(keys)


def test_a_replica_answers_to_its_own_hostname_if_the_server_can_know_it(compose):
    stack = compose.web("hostname: 'db{{.Task.Slot}}'")
    assert "db${ROOST_REPLICA}" in stack.jobs[0].groups[0].networks[0].aliases
    assert stack.warnings == ()
    assert "cannot look this name up" in compose.warning("hostname: '{{.Task.ID}}'")


def test_a_network_may_be_internal(compose):
    stack = compose.web("networks: [a, b]", "networks: {a: {internal: true}, b: {}}")
    assert ([each.internal for each in stack.networks], stack.warnings) == ([True, False], ())


@pytest.mark.parametrize("option", ["enable_icc", "enable_ip_masquerade"])
def test_an_option_that_would_close_a_network_is_not_ignored(compose, option):
    rest = "networks: {default: {driver_opts: {com.docker.network.bridge.%s: '%s'}}}"
    assert "is not supported" in compose.error("", rest % (option, "false"))
    assert compose.web("", rest % (option, "true")).errors == ()


def test_a_links_name_may_not_mean_two_services(compose):
    text = """
        services:
          one: {image: app}
          two: {image: app}
          a: {image: app, links: ["one:db"]}
          b: {image: app, links: ["%s"]}
    """
    assert compose.stack(text % "one:db").errors == ()
    for link in ("two:db", "two:one"):
        assert 'it means service "one" too' in compose.stack(text % link).errors[-1].message
