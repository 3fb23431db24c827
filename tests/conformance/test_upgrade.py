"""A running cluster of the last release becomes one of this release, and loses nothing."""

from contextlib import closing

import pytest

from tests.api.calls import ask
from tests.conformance import jobs
from tests.conformance.cluster import ROOST, Agent, holds, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS, ContainerLab
from tests.conformance.everyday import fetch
from tests.conformance.jobs import block
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade
from tests.conformance.trio import Trio

pytestmark = [NEEDS_LAST_RELEASE, pytest.mark.beyond_nomad("it upgrades Roost")]

STACK = """
services:
  db:
    image: IMAGE
    init: true
    command: sh -c 'echo start >> /data/starts; cp /run/secrets/key /data; httpd -f -p 80 -h /data'
    volumes: ["data:/data"]
    secrets: [key]
    ports: ["8080:80"]
volumes: {data: }
secrets: {key: {file: key.txt}}
"""

# Much of what a Compose file can say, so that a change to its translation shows.
SHOP = """
x-common: &common {image: IMAGE, init: true, stop_grace_period: 1s}
services:
  db:
    <<: *common
    command: sh -c 'echo start >> /data/starts; httpd -f -p 80 -h /data'
    restart: unless-stopped
    environment: {PASSWORD: hush}
    healthcheck: {test: test -e /data/starts, interval: 1s}
    volumes: ["OWN_DISK/db:/data"]
    networks: [back]
  migrate:
    <<: *common
    command: wget -qO- db/starts
    restart: "no"
    depends_on: {db: {condition: service_healthy}}
    networks: [back]
  web:
    <<: *common
    command: httpd -f -p 80 -h /
    depends_on: {migrate: {condition: service_completed_successfully}}
    healthcheck: {test: wget -qO- 127.0.0.1/motd, interval: 1s}
    configs: [motd]
    volumes: ["/cache"]
    ports: ["8090:80", "5353:53/udp"]
    networks: [default, back, proxy]
    labels: [traefik.enable=true, traefik.http.services.shop.loadbalancer.server.port=80]
    deploy: {replicas: 2, update_config: {monitor: 1s, failure_action: rollback}}
  agent:
    <<: *common
    command: sleep 600
    volumes: ["OWN_DISK:/host:ro"]
    deploy: {mode: global, update_config: {monitor: 1s}}
networks: {back: {internal: true}, proxy: {external: true}}
configs: {motd: {content: welcome}}
"""


@pytest.fixture
def lab(tmp_path):
    """Of the last release, with two nodes."""
    with closing(ContainerLab(tmp_path, heartbeat_timeout=20, program=LAST_RELEASE)) as lab:
        lab.add_nodes("a", "b")
        yield lab


@pytest.fixture
def old(lab):
    """With a stack, a job and a variable."""
    (lab.project("s") / "key.txt").write_text("sealed")
    lab.deploy("s", STACK)
    lab.submit(jobs.job("plain", jobs.update(), count=2))
    jobs.deployment(lab, "plain", 0)
    lab.put("/v1/var/app/db", {"Items": {"password": "kept"}})
    return lab


def upgrade_server(lab):
    lab.program = ROOST
    upgrade(lab.server)
    lab.wait_for_leader()


def upgrade_nodes(cluster):
    for node in cluster.nodes.values():
        path = f"/v1/node/{node.id}"
        before = cluster.get(path)["ModifyIndex"]
        upgrade(node)
        wait(lambda p=path, b=before: cluster.get(p)["ModifyIndex"] > b, f"{node.name} to be back")


def upgrade_all(lab):
    upgrade_server(lab)
    upgrade_nodes(lab)


def task_starts(cluster):
    """When each task that the cluster knows of last started, and how it is now."""
    return {
        (each["Name"], each["ID"], name): (each["DesiredStatus"], task["State"], task["StartedAt"])
        for each in cluster.get("/v1/allocations?namespace=*")
        for name, task in (each["TaskStates"] or {}).items()
    }


def stays_as_it_was(cluster, before):
    def is_the_same():
        assert task_starts(cluster) == before
        return len(cluster.get("/v1/allocations?namespace=*")) == len(before)

    holds(is_the_same, "there is no new allocation")


def logged_no_traceback(*agents):
    for agent in agents:
        assert "Traceback" not in (agent.home / "agent.log").read_text()


def everything_is_there(lab, starts):
    site = f"http://{lab.hosts.addresses['b']}:8080"
    wait(lambda: fetch(f"{site}/starts").split() == ["start"] * starts, f"{starts} starts")
    assert fetch(f"{site}/key") == "sealed"
    assert lab.get("/v1/var/app/db")["Items"] == {"password": "kept"}
    assert "db" in lab.roost("stack", "status", "s")


@NEEDS_CONTAINERS
def test_an_upgrade_stops_no_task_and_the_stack_can_still_be_updated_and_removed(old):
    before = {name: old.running(name) for name in ("s_db", "plain")}

    upgrade_all(old)

    for name, allocations in before.items():
        jobs.stays(old, name, allocations, seconds=6)
    everything_is_there(old, starts=1)
    old.deploy("s", STACK.replace("init: true", "init: true\n    environment: [NEW=1]"))
    everything_is_there(old, starts=2)
    old.roost("stack", "remove", "--volumes", "s")
    assert old.get("/v1/volumes?type=host") == []


@NEEDS_CONTAINERS
def test_a_snapshot_of_the_last_release_is_restored_whole(old, tmp_path):
    old.roost("snapshot", "save", str(tmp_path / "old.snap"))
    upgrade_all(old)
    old.delete("/v1/var/app/db")

    old.roost("snapshot", "restore", "--yes", str(tmp_path / "old.snap"))

    everything_is_there(old, starts=1)
    jobs.runs(old, "plain", 2)


@NEEDS_CONTAINERS
def test_an_unchanged_deploy_after_an_upgrade_restarts_nothing_and_a_bind_keeps_its_data(lab):
    text = SHOP.replace("OWN_DISK", str(lab.own_disk))
    lab.put("/v1/network/proxy", {})
    lab.deploy("shop", text)
    (db,), before = lab.running("shop_db"), task_starts(lab)
    upgrade_all(lab)

    lab.deploy("shop", text)

    stays_as_it_was(lab, before)
    assert fetch(f"http://{lab.hosts.addresses['a']}:8090/motd") == "welcome"
    assert lab.inside("shop_web", "wget -qO- db/starts") == "start"

    jobs.drain(lab, db["NodeName"], deadline=1)
    jobs.becomes(lab, db, "complete")
    holds(lambda: not jobs.live(lab, "shop_db"), "the database waits for the node of its data")
    jobs.node_is(lab, db["NodeName"], DrainStrategy=None)
    jobs.set_eligible(lab, db["NodeName"], True)
    wait(lambda: lab.running("shop_db"), "the database to be back")
    seen = lab.inside("shop_db", "echo $PASSWORD; cat /data/starts")
    assert seen.split() == ["hush", "start", "start"]
    logged_no_traceback(lab.server, *lab.nodes.values())


@NEEDS_CONTAINERS
def test_old_nodes_run_a_new_servers_work_and_tenants_stay_on_the_network_that_they_shared(lab):
    lab.put("/v1/namespace/guests", {"Name": "guests"})
    lab.put("/v1/network/shared", {})
    guest = jobs.group("g", block("network", mode="overlay/shared"))
    lab.submit(block('job "guest"', guest, namespace="guests"))

    def guests():
        found = lab.get("/v1/job/guest/allocations?namespace=guests")
        return [each["ID"] for each in found if each["ClientStatus"] == "running"]

    (first,) = wait(guests, "the guest to run")
    upgrade_server(lab)

    (lab.project("s") / "key.txt").write_text("sealed")
    lab.put("/v1/var/app/db", {"Items": {"password": "kept"}})
    lab.deploy("s", STACK)
    everything_is_there(lab, starts=1)
    before = task_starts(lab)
    upgrade_nodes(lab)
    stays_as_it_was(lab, before)
    everything_is_there(lab, starts=1)

    lab.put(f"/v1/allocation/{first}/stop?namespace=guests")
    wait(lambda: set(guests()) - {first}, "the guest to be replaced on that network")
    logged_no_traceback(lab.server, *lab.nodes.values())


def join_pool(cluster, name, pool):
    """With a join token, as a node on another machine does."""
    cluster.put(f"/v1/node/pool/{pool}", {"Name": pool})
    (home := cluster.root / name).mkdir()
    argv = [*cluster.program, "node", "--server", cluster.address, "--data-dir", str(home / "data")]
    argv += ["--name", name, "--node-pool", pool, "--enable-raw-exec"]
    argv += ["--join", cluster.put("/v1/join-token", {})["Token"]]
    env = {key: value for key, value in cluster.env.items() if "TOKEN" not in key}
    cluster.nodes[name] = Agent(name, home, argv, env)
    cluster.wait_for_nodes()


@pytest.mark.parametrize("leader_at", [2, 1], ids=["standbys first", "the leader second"])
def test_three_servers_on_etcd_are_upgraded_one_at_a_time(tmp_path, leader_at):
    def runs_with_its_password(name):
        script = f"echo $PASSWORD > {tmp_path}/{name}; {jobs.FOREVER}"
        work = jobs.group("g", script=script).replace('RELEASE = "1"', 'PASSWORD = "c0rrect"')
        trio.submit(block(f'job "{name}"', work, node_pool="payments"))
        wait(lambda: (tmp_path / name).read_text() == "c0rrect\n", f"{name} to run")
        jobs.runs(trio, name, 1)

    def is_healthy():
        return ask(trio, "GET", "/v1/agent/health", headers={}).status == 200

    with closing(Trio(tmp_path, heartbeat_timeout=30, program=LAST_RELEASE)) as trio:
        join_pool(trio, "n1", "payments")
        trio.put("/v1/var/app/db", {"Items": {"password": "kept"}})
        runs_with_its_password("before")
        before, servers = task_starts(trio), trio.followers()
        servers.insert(leader_at, trio.leader())

        for server in servers:
            upgrade(server)
            trio.use(server)
            wait(is_healthy, "the upgraded server to be healthy")
            runs_with_its_password(f"after-{server.name}")
            assert all(each.process.poll() is None for each in servers)
        upgrade_nodes(trio)
        runs_with_its_password("on-the-new-node")

        # The next leader reads a journal that both releases have written.
        (leader := trio.leader()).stop()
        trio.use(next(each for each in servers if each is not leader))
        wait(is_healthy, "the next leader")
        runs_with_its_password("under-the-next-leader")
        assert before.items() <= task_starts(trio).items()
        assert trio.get("/v1/var/app/db")["Items"] == {"password": "kept"}
        (task,) = trio.get("/v1/job/before")["TaskGroups"][0]["Tasks"]
        assert task["Env"]["PASSWORD"] == "c0rrect"
        logged_no_traceback(*servers, trio.nodes["n1"])
