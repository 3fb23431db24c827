"""Containers on a node whose store is lost, or whose disk is full."""

import time

from tests.conformance.cluster import wait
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
    command: sh -c 'while sleep 0.2; do timeout 3 wget -qO- http://db/rows || echo failed; done'
    deploy: {placement: {constraints: [node.hostname == b]}}
volumes: {data: {}}
"""


def deploy(lab, node):
    """Returns a check that the app has reached the same run of the database ever since."""
    lab.deploy("s", STACK.replace("NODE", node))
    (db,), (app,) = lab.running("s_db"), lab.running("s_app")
    start = len(wait(lambda: (log := lab.log(app))[-1:] == ["row"] and log, "the first answer"))

    def check():
        seen = len(lab.log(app))
        log = wait(lambda: len(log := lab.log(app)) > seen + 15 and log, "more answers")
        (now,) = lab.running("s_db")
        restarts = now["TaskStates"]["db"]["Restarts"]
        assert (set(log[start:]), now["ID"], restarts) == ({"row"}, db["ID"], 0)

    return check


def test_a_container_serves_on_while_its_nodes_store_is_rebuilt(container_lab):
    check, node = deploy(container_lab, "a"), container_lab.nodes["a"]
    node.kill()
    for file in (node.home / "data").glob("node.db*"):
        file.write_bytes(b"damaged " * 1000)

    container_lab.server.freeze()
    node.start()
    wait(lambda: "rebuilding" in (node.home / "agent.log").read_text(), "the agent to start")
    time.sleep(3)  # It has only its own copies to go by.
    container_lab.server.thaw()

    check()
    assert container_lab.inside("s_db", "cat /data/rows") == "row"


def test_a_container_stays_healthy_on_a_full_disk(container_lab, mount_disk):
    lab = container_lab
    disk, root = mount_disk(megabytes=500), lab.root
    lab.root = disk
    lab.add_node("c")
    lab.root = root
    check = deploy(lab, "c")

    fill(disk)
    wait(lambda: "ready (short of disk)" in lab.roost("node", "status"), "the node to say so")
    fill(disk)

    check()
    assert "no new work until its disk has 50 MB free" in lab.roost("node", "status", "c")
