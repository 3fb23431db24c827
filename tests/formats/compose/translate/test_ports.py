import pytest


@pytest.mark.parametrize(
    ("written", "ports"),
    [
        ("'8080:80'", [(8080, 80, "ingress")]),
        ("'0.0.0.0:8080:80'", [(8080, 80, "ingress")]),
        ("80", [(0, 80, "ingress")]),
        ("'53:53', '53:53/udp'", [(53, 53, "ingress")]),
        ("'9000-9001:80-81'", [(9000, 80, "ingress"), (9001, 81, "ingress")]),
        ("'9000-9009:80'", [(9000, 80, "ingress")]),
        ("{target: 80, published: 443, mode: host}", [(443, 80, "default")]),
        ("'127.0.0.1:8080:80'", [(8080, 80, "loopback")]),
        ("'127.0.0.1::80'", [(0, 80, "loopback")]),
        ("'192.0.2.7:80:80', '192.0.2.8:80:80'", [(80, 80, "192.0.2.7"), (80, 80, "192.0.2.8")]),
    ],
)
def test_a_port_is_published_where_it_is_asked_for_and_no_wider(compose, written, ports):
    group = compose.group(f"ports: [{written}]")
    assert [(port.value, port.to, port.host_network) for _, port in group.ports] == ports


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("ports: ['192.0.2.7:80:80']", "--host-network 192.0.2.7=192.0.2.7"),
        ("ports: ['9000-9009:80']", "takes its first, 9000"),
        ("ports: ['80:80'], network_mode: host", "no port is mapped"),
    ],
)
def test_a_difference_is_named(compose, keys, advice):
    assert advice in compose.warning(keys)


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        ("'[::1]:80:80'", "IPv4 addresses only"),
        ("'53:53', '53:54'", "another port leads from there to 53"),
        ("'80:80/sctp'", "tcp, udp"),
    ],
)
def test_a_port_that_cannot_be_kept_is_refused(compose, written, complaint):
    assert complaint in compose.error(f"ports: [{written}]")


def test_two_services_may_share_a_port_of_nodes_but_not_an_ingress_port(compose):
    text = """
        services:
          a: {image: app, ports: [{target: 80, published: 80, mode: %s}]}
          b: {image: app, ports: [{target: 81, published: 80, mode: host}]}
    """
    assert compose.stack(text % "host").errors == ()
    [error] = compose.stack(text % "ingress").errors
    assert error.message == 'services.b.ports[0]: service "a" has port 80/tcp, on every node'


@pytest.mark.parametrize(
    ("written", "ports"),
    [
        ("'53:53'", [("53/tcp", 53)]),
        ("'53:53/udp'", [("53/udp", 53)]),
        ("'53:53', '53:53/udp'", [("53", 53)]),
        ("'53:54/udp', '53:53'", [("53/tcp", 53), ("53/udp", 54)]),
        ("'1000-1999:3000-3999/udp', '2000:80/udp'", [("2000/udp", 80), ("1000-1999/udp", 3000)]),
        ("'1000-1999:1000-1999', '1000-1999:1000-1999/udp'", [("1000-1999", 1000)]),
    ],
)
def test_a_port_has_its_own_protocols_and_a_long_range_is_one_port(compose, written, ports):
    group = compose.group(f"ports: [{written}]")
    assert [(str(port.span), port.to) for _, port in group.ports] == ports


def test_two_services_may_have_one_number_but_not_one_protocol_of_it(compose):
    text = """
        services:
          a: {image: app, ports: ["1000-1999:1000-1999/udp"]}
          b: {image: app, ports: ["1500:80/%s"]}
    """
    assert compose.stack(text % "tcp").errors == ()
    [error] = compose.stack(text % "udp").errors
    assert error.message == 'services.b.ports[0]: service "a" has port 1500/udp, on every node'


def test_a_network_may_keep_its_ports_to_loopback(compose):
    option = "com.docker.network.bridge.host_binding_ipv4: 127.0.0.1"
    group = compose.group(
        "ports: ['80:80', '0.0.0.0:81:81']", f"networks: {{default: {{driver_opts: {{{option}}}}}}}"
    )
    assert [port.host_network for _, port in group.ports] == ["loopback", "ingress"]
