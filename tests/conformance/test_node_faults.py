"""Containers on a node whose store is lost, or whose disk is full."""

from tests.conformance.cluster import holds, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS
from tests.node.test_full_disk import fill

pytestmark = NEEDS_CONTAINERS

STACK = """
services:
  db:
    image: IMAGE
    init: true
    command: sh -c 'echo row > /data/rows; exec httpd -f -p 80 -h /data'
    volumes: [data:/data]
    healthcheck: {test: [CMD, cat, /data/rows], interval: 500ms, retries: 2}
    deploy: {placement: {constraints: [node.hostname == NODE]}}
  app:
    image: IMAGE
    init: true
    command: sleep 600
    deploy: {placement: {constraints: [node.hostname == b]}}
volumes: {data: {}}
"""


def deploy(lab, node):
    lab.deploy("s", STACK.replace("NODE", node))
    (first,) = lab.running("s_db")

    def is_undisturbed():
        (now,) = lab.running("s_db")
        restarts = now["TaskStates"]["db"]["Restarts"]
        rows = lab.inside("s_app", "timeout 3 wget -qO- http://db/rows")
        return (now["ID"], restarts, rows) == (first["ID"], 0, "row")

    assert is_undisturbed()
    return is_undisturbed


def test_a_container_keeps_its_address_and_volume_when_the_store_is_lost(container_lab):
    is_undisturbed, node = deploy(container_lab, "a"), container_lab.nodes["a"]
    node.kill()
    for file in (node.home / "data").glob("node.db*"):
        file.write_bytes(b"damaged " * 1000)

    node.start()

    holds(is_undisturbed, "the database to serve throughout", 4)
    assert container_lab.inside("s_db", "cat /data/rows") == "row"


def test_a_container_stays_healthy_on_a_full_disk(container_lab, mount_disk):
    lab = container_lab
    disk, root = mount_disk(megabytes=500), lab.root
    lab.root = disk
    lab.add_node("c")
    lab.root = root
    is_undisturbed = deploy(lab, "c")

    fill(disk)
    wait(lambda: "ready (short of disk)" in lab.roost("node", "status"), "the node to say so")
    fill(disk)

    holds(is_undisturbed, "the database to serve throughout", 4)
    assert "no new work until its disk has 50 MB free" in lab.roost("node", "status", "c")
