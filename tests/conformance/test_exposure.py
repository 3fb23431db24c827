"""A stack opens what its files say and no more, and its user is told where it could not."""

import socket
from contextlib import closing
from pathlib import Path

from roost.node.network import netns
from tests.conformance.cluster import wait
from tests.conformance.container_lab import NEEDS_CONTAINERS
from tests.conformance.everyday import fetch

pytestmark = NEEDS_CONTAINERS

SERVE = "sh -c 'echo container > /tmp/index.html; httpd -f -p 15000 -h /tmp'"


def listener(lab, node, port):
    namespace = Path(f"/proc/{lab.hosts.holders[node].pid}/ns/net")
    opened = netns.socket_in(namespace, socket.AF_INET, socket.SOCK_STREAM)
    opened.bind(("", port))
    opened.listen()
    return closing(opened)


def test_the_deploy_status_and_why_name_the_ports_that_machines_keep(container_lab):
    lab = container_lab
    text = f"""
services:
  pbx:
    image: IMAGE
    command: {SERVE}
    ports: ["10000-20000:10000-20000"]
    deploy: {{update_config: {{monitor: 1s}}}}
"""
    with listener(lab, "a", 12000):
        assert "Port 12000/tcp does not lead to it on node a" in lab.deploy("s", text)
        assert fetch(f"http://{lab.hosts.addresses['a']}:15000").strip() == "container"
        with listener(lab, "b", 15000):
            later = "Port 15000/tcp does not lead to it on node b"
            wait(lambda: later in lab.roost("why", "s_pbx"), "the later listener to be named")
            assert later in lab.roost("stack", "status", "s")
    wait(lambda: fetch(f"http://{lab.hosts.addresses['b']}:15000"), "the port to be published")
    wait(lambda: "does not lead" not in lab.roost("why", "s_pbx"), "the warnings to go")


def test_a_deploy_makes_a_running_network_internal(container_lab):
    lab = container_lab
    text = """
services:
  db: {image: IMAGE, init: true, command: sleep 600, deploy: {update_config: {monitor: 1s}}}
networks: {default: {internal: %s}}
"""
    url = f"{lab.hosts.gateway}:5000/v2/"
    call = f"timeout 3 wget -qO- {url} >/dev/null 2>&1 && echo out || echo kept"
    lab.deploy("s", text % "false")
    before = [each["ID"] for each in lab.running("s_db")]
    assert lab.inside("s_db", call) == "out"

    lab.deploy("s", text % "true")

    wait(lambda: lab.inside("s_db", call) == "kept", "the way out to close")
    assert "Name:" in lab.inside("s_db", "nslookup -type=a db.")
    assert [each["ID"] for each in lab.running("s_db")] == before


def test_a_port_of_the_node_waits_for_a_machine_that_does_not_serve_it(container_lab):
    lab = container_lab
    text = f"""
services:
  git: {{image: IMAGE, command: {SERVE}, ports: [{{published: 2222, target: 15000, mode: host}}]}}
"""
    with listener(lab, "a", 2222):
        with listener(lab, "b", 2222):
            said = " ".join(lab.deploy("s", text, exits=(2,)).split())
            assert "Nodes a, b: a program of the machine listens on port 2222/tcp" in said
        wait(lambda: fetch(f"http://{lab.hosts.addresses['b']}:2222"), "it to start on b")


def test_two_stacks_on_one_network_each_reach_their_own_service(container_lab):
    lab = container_lab
    text = """
x-quick: &quick {image: IMAGE, init: true, deploy: {update_config: {monitor: 1s}}}
services:
  front: {<<: *quick, command: sleep 600}
  api: {<<: *quick, command: "sh -c 'echo %s > /tmp/index.html; httpd -f -p 80 -h /tmp'"}
networks: {default: {external: true, name: proxy}}
"""
    ask = "for n in $(seq 10); do wget -qO- api 2>/dev/null || echo none; done | sort -u"
    lab.put("/v1/network/proxy", {})
    for stack in ("mine", "theirs"):
        lab.deploy(stack, text % stack)
    assert [lab.inside(f"{each}_front", ask) for each in ("mine", "theirs")] == ["mine", "theirs"]

    lab.roost("job", "scale", "mine_api", "0")
    wait(lambda: lab.inside("mine_front", ask) == "none", "its callers to be refused")
    lab.roost("job", "stop", "--purge", "mine_api")
    wait(lambda: lab.inside("mine_front", ask) == "theirs", "the name to be given up")
