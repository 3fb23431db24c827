import pytest

PORT_LABEL = "traefik.http.services.web.loadbalancer.server.port=3000"
NETWORKS = "networks: {back: {}, edge: {external: true}, other: {name: elsewhere}}"


def test_labels_are_tags_at_the_replicas_own_address(compose):
    [entry] = compose.group("labels: [a=1, b=1, c], deploy: {labels: [b=x=y]}").services
    assert (entry.name, entry.provider, entry.address_mode) == ("shop-web", "nomad", "alloc")
    assert entry.tags == ("a=1", "b=x=y", "c=")


def test_what_labels_define_is_looked_for_under_traefiks_nomad_provider(compose):
    labels = "{traefik.http.routers.r.middlewares: 'a@swarm,b@file,c@docker', mail: me@docker}"
    assert compose.group(f"labels: {labels}").services[0].tags == (
        "mail=me@docker",
        "traefik.http.routers.r.middlewares=a@nomad,b@file,c@nomad",
    )


@pytest.mark.parametrize(
    ("keys", "port"),
    [
        ("", ""),
        ("ports: ['443:8443', '80:8080']", "8080"),
        ("ports: ['127.0.0.1:80:80'], expose: [90]", ""),
        (f"labels: [{PORT_LABEL}]", ""),
        ("labels: [traefik.enable=true], expose: [90, 53/udp, 100-110]", "90"),
    ],
)
def test_an_entry_has_a_port_only_if_it_is_public_or_traefik_needs_it(compose, keys, port):
    assert compose.group(keys).services[0].port == port


def test_a_routed_service_with_no_port_at_all_is_told_which_label_to_add(compose):
    assert "loadbalancer.server.port" in compose.warning("labels: [traefik.enable=true]")


@pytest.mark.parametrize(
    ("labels", "network"),
    [
        ("a=b", "shop_back"),
        ("traefik.enable=false", "shop_back"),
        (PORT_LABEL, "edge"),
        (f"{PORT_LABEL}, traefik.swarm.network=elsewhere", "elsewhere"),
        (f"{PORT_LABEL}, traefik.docker.network=back", "shop_back"),
    ],
)
def test_the_address_is_on_the_network_that_traefik_shares(compose, labels, network):
    group = compose.group(f"networks: [back, edge, other], labels: [{labels}]", NETWORKS)
    assert group.overlays[0] == network


def test_names_that_dns_would_confuse_stay_apart(compose):
    jobs = compose.jobs("services: {a-b: {image: x}, a_b: {image: x}, c_d: {image: x}}")
    plain, other, alone = (job.groups[0].services[0].name for job in jobs.values())
    assert (plain, alone) == ("shop-a-b", "shop-c-d")
    assert other.startswith("shop-a-b-")
