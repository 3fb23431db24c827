"""Real containers' networks, under real agents and a real server."""

from pathlib import Path

import pytest

from roost.node.network import netns
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.jobs import block
from tests.images import PROGRAMS, Registry, busybox_image

pytestmark = [pytest.mark.needs_nomad, pytest.mark.needs_root("nft", *PROGRAMS)]

CHECK = {"type": "http", "path": "/", "interval": "1s", "timeout": "1s"}
HEALTHY = jobs.update(health_check="checks", min_healthy_time="1ms")


@pytest.fixture
def image(lab, tmp_path):
    """The node "a", and an image in a registry on that host's loopback."""
    lab.add_nodes("a")
    with netns.inside(Path(f"/proc/{lab.hosts.holders['a'].pid}/ns/net")):
        registry = Registry(tmp_path / "registry")
        name = registry.push("box:1", busybox_image())
    with registry:
        yield name


def serving(text, port=80):
    """A script whose page is the text, as the shell expands it."""
    page = f"echo {text} > $NOMAD_TASK_DIR/index.html"
    return f"{page}; exec busybox httpd -f -p {port} -h $NOMAD_TASK_DIR"


def container(image, script, *blocks, name="box", **config):
    settings = block("config", image=image, command="sh", args=["-c", script], **config)
    return block(f'task "{name}"', settings, *blocks, driver="docker", kill_timeout="1s")


def submit(lab, **groups):
    blocks = (block(f'group "{name}"', *parts) for name, parts in groups.items())
    lab.submit(block('job "web"', *blocks))


def service(name, port, **mode):
    check = block("check", **CHECK, **mode)
    return block("service", check, name=name, port=port, provider="nomad", **mode)


def page(lab, host, place):
    """Empty if nothing answers."""
    script = f"timeout 2 busybox wget -q -O - http://{place}/ 2>/dev/null || true"
    return lab.hosts.run(host, "sh", "-c", script).strip()


def listed(lab, name):
    [instance] = lab.get(f"/v1/service/{name}")
    return f"{instance['Address']}:{instance['Port']}"


def test_ports_lead_into_an_image_and_its_neighbour_stays_on_the_node(lab, image):
    lab.hosts.add("client")
    network = block("network", block('port "http"', to=80), block('port "side"'))
    ask_side = "until said=$(wget -q -O - http://$NOMAD_ADDR_side/); do sleep 0.1; done; "
    script = ask_side + serving("$NOMAD_PORT_http $NOMAD_ADDR_http $said")
    side = block("config", command="/bin/sh", args=["-c", serving("side", "$NOMAD_PORT_side")])
    older = block("resources", block("network", block('port "db"')))
    submit(
        lab,
        mixed=[
            *(HEALTHY, network, service("web", "http")),
            container(image, script, ports=["http"]),
            block('task "side"', side, driver="raw_exec"),
        ],
        older=[
            HEALTHY,
            container(
                image,
                serving("$NOMAD_PORT_db $NOMAD_HOST_PORT_db", 6379),
                *(older, service("outer", "db"), service("inner", "db", address_mode="driver")),
                port_map={"db": 6379},
            ),
        ],
    )
    jobs.deployment(lab, "web", 0)
    web, outer, inner = (listed(lab, each) for each in ("web", "outer", "inner"))
    assert page(lab, "client", web) == f"80 {web} side"
    assert page(lab, "client", outer) == page(lab, "a", inner) == f"6379 {outer.split(':')[1]}"
    assert inner.startswith("172.26.")


def test_an_image_may_have_the_nodes_network_or_none(lab, image):
    script = "echo $(ls /sys/class/net) > /alloc/links; sleep 600"
    submit(
        lab, **{mode: [container(image, script, network_mode=mode)] for mode in ("host", "none")}
    )
    seen = {}
    for each in jobs.runs(lab, "web", 2):
        read = ["alloc", "fs", each["ID"], "alloc/links"]
        seen[each["TaskGroup"]] = wait(lambda read=read: lab.nomad(*read), "its links").split()
    assert seen == {"host": ["lo", "uplink"], "none": ["lo"]}


def test_a_port_answers_on_its_host_network_alone(lab, image):
    def group(name):
        port = block('port "http"', static=8080, to=80, host_network=name)
        task = container(image, serving(f"{name} $NOMAD_IP_http"), ports=["http"])
        return [HEALTHY, block("network", port), service(name, "http"), task]

    lab.hosts.add("client")
    submit(lab, lan=group("lan"), loopback=group("loopback"))
    wait(lambda: "--host-network lan=" in lab.roost("why", "web"), "the reason")
    node = lab.nodes["a"]
    node.kill()
    lab.hosts.run("a", "ip", "addr", "add", "10.99.0.200/24", "dev", "uplink")
    node.argv += ["--host-network", "lan=10.99.0.192/26"]
    node.start()
    jobs.deployment(lab, "web", 0)
    assert page(lab, "client", listed(lab, "lan")) == "lan 10.99.0.200"
    assert page(lab, "a", listed(lab, "loopback")) == "loopback 127.0.0.1"
    assert page(lab, "client", f"{lab.hosts.addresses['a']}:8080") == ""


def test_replicas_find_each_other_by_an_alias_before_they_are_ready(lab, image):
    lab.put("/v1/network/app", {"Subnet": "10.200.0.0/24"})
    peers = "$(nslookup -type=a tasks.my_db.internal. | grep -c 10.200.0)"
    store = f"until [ {peers} = 2 ]; do sleep 0.1; done; sleep 1; {serving('found')}"
    ports = [block(f'port "p{to}"', to=to, host_network="ingress") for to in (80, 9229)]
    ask = "until said=$(wget -q -O - http://my_db.internal/); do sleep 0.1; done; "
    front = block('port "http"', static=8080, to=80)
    submit(
        lab,
        store=[
            "count = 2",
            block("network", *ports, mode="overlay/app", aliases=["My_DB.internal"]),
            container(image, store),
        ],
        front=[
            block("network", front, mode="overlay/app"),
            container(image, ask + serving("$said")),
        ],
    )
    assert wait(lambda: page(lab, "a", f"{lab.hosts.addresses['a']}:8080"), "the page") == "found"
    wait(
        lambda: len(lab.get("/v1/network/app")["Services"][0]["Replicas"]) == 2, "both to be ready"
    )
