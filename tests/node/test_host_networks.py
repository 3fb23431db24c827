import pytest

from roost.host.errors import StartupError
from roost.node.fingerprint import host_network_addresses


@pytest.mark.parametrize("place", ["lo", "127.0.0.0/8", "127.0.0.1", "127.0.0.9/24"])
def test_an_interface_or_a_subnet_gives_the_machines_address_there(place):
    assert host_network_addresses({"near": place}) == {"near": "127.0.0.1"}


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("203.0.113.0/24", "this machine has no address in 203.0.113.0/24"),
        ("nonesuch0", '"nonesuch0" is neither an IPv4 subnet nor an interface'),
        ("::1/128", "neither an IPv4 subnet"),
    ],
)
def test_a_place_where_the_machine_has_no_address_stops_the_start(place, message):
    with pytest.raises(StartupError, match=f"--host-network lan: .*{message}"):
        host_network_addresses({"lan": place})
