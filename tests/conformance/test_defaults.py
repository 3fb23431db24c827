"""With default settings nothing is lost, leaked or starved."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ROOST, Agent, ApiError, Cluster, holds, wait
from tests.conformance.jobs import FOREVER, block, constraint, group, job, runs, update

pytestmark = pytest.mark.beyond_nomad("these are Roost's own defaults")

PROVISIONED = block('volume "d"', type="host", source="db", provision="per-slot")
ADD_ROW = f"echo row >> $ROOST_VOLUME_d/rows; {FOREVER}"
SLEEPER = ["/bin/sleep", "613"]


@pytest.fixture
def calm(tmp_path):
    cluster = Cluster(tmp_path, heartbeat_timeout=20)
    yield cluster
    cluster.close()


@contextlib.contextmanager
def acting_as(cluster, rules):
    cluster.put("/v1/acl/policy/limited", {"Name": "limited", "Rules": rules})
    token = cluster.put("/v1/acl/token", {"Type": "client", "Policies": ["limited"]})
    admin, cluster.token = cluster.token, token["SecretID"]
    try:
        yield
    finally:
        cluster.token = admin


def contents(folder, name):
    return sorted(file.read_text().split() for file in folder.rglob(name))


def test_a_long_batch_queue_holds_up_no_job_that_fits(calm, tmp_path):
    (home := tmp_path / "fleet").mkdir()
    argv = [*ROOST, "fleet", "--server", calm.address, "--count", "3", "--cpu", "8000"]
    calm.nodes["fleet"] = Agent("fleet", home, argv, calm.env)
    calm.submit(job("hog", count=3, cpu=7000))
    runs(calm, "hog", 3)
    calm.submit(block('job "crunch"', block("parameterized"), group("g", cpu=5000), type="batch"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: calm.put("/v1/job/crunch/dispatch", {}), range(2000)))
    calm.delete("/v1/job/hog")
    wait(
        lambda: calm.get("/v1/job/crunch/summary")["Children"]["Pending"] < 1990,
        "the queue to move",
    )

    calm.submit(job("small"))

    runs(calm, "small", 1, timeout=10)


def test_restoring_an_older_snapshot_deletes_no_data_on_nodes(calm, tmp_path):
    node = calm.add_node("n1")

    def cache(release):
        script = f"echo $RELEASE >> $NOMAD_ALLOC_DIR/data/kept; {FOREVER}"
        return job("cache", block("ephemeral_disk", sticky=True), script=script, release=release)

    calm.submit(cache(1))
    wait(lambda: contents(node.home, "kept") == [["1"]], "the first version")
    calm.roost("snapshot", "save", str(tmp_path / "old.snap"))
    calm.submit(cache(2))
    calm.submit(job("db", PROVISIONED, script=ADD_ROW))
    wait(lambda: ["1", "2"] in contents(node.home, "kept"), "the second version")
    wait(lambda: contents(node.home, "rows") == [["row"]], "the database")

    calm.roost("snapshot", "restore", "--yes", str(tmp_path / "old.snap"))

    time.sleep(10)
    assert ["1", "2"] in [each[:2] for each in contents(node.home, "kept")]
    calm.submit(job("db", PROVISIONED, script=ADD_ROW))
    wait(lambda: contents(node.home, "rows") == [["row", "row"]], "it to find its data", 20)


def test_a_node_whose_store_was_emptied_keeps_its_identity_and_its_volumes(calm):
    node = calm.add_node("n1")
    calm.submit(job("db", PROVISIONED, script=ADD_ROW.replace("600", SLEEPER[1])))
    runs(calm, "db", 1)
    node.kill()
    for file in (node.home / "data").glob("node.db*"):
        file.write_bytes(b"")

    node.start()

    holds(lambda: len(calm.get("/v1/nodes")) == 1, "it is the same node", 8)
    runs(calm, "db", 1)
    assert len(contents(node.home, "rows")) == 1
    writers = [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == SLEEPER]
    assert len(writers) == 1


@pytest.mark.needs_root
def test_a_full_disk_fails_no_neighbour_and_attracts_no_work(calm, tmp_path, mount_disk):
    disk = mount_disk(megabytes=400)
    calm.root = disk
    calm.add_node("full")
    calm.root = tmp_path
    small, logs = block("ephemeral_disk", size=20), block("logs", max_files=1, max_file_size=1)
    template = block(
        "template",
        block("wait", min="100ms", max="200ms"),
        data='{{ with nomadVar "nomad/jobs/neighbour" }}{{ .v }}{{ end }}',
        destination="local/value",
        change_mode="noop",
        splay="0s",
    )
    calm.put("/v1/var/nomad/jobs/neighbour", {"Items": {"v": "one"}})
    calm.submit(job("neighbour", small, task=f"{logs}\n{template}"))
    neighbour = runs(calm, "neighbour", 1)
    calm.add_node("empty")
    with contextlib.suppress(OSError):
        (disk / "filler").write_bytes(bytes(400 * 2**20))

    calm.put("/v1/var/nomad/jobs/neighbour", {"Items": {"v": "two"}})

    jobs.stays(calm, "neighbour", neighbour, seconds=15)
    calm.submit(job("new", small, task=logs))
    assert jobs.nodes(runs(calm, "new", 1, timeout=20)) == ["empty"]


def test_scaling_does_not_put_off_the_rollback_of_a_bad_release(calm):
    calm.add_node("n1")
    policy = update(auto_revert=True, healthy_deadline="7s", progress_deadline="8s")
    calm.submit(job("web", policy))
    jobs.deployment(calm, "web", 0)
    calm.submit(job("web", policy, memory=100_000))

    def memory():
        return calm.get("/v1/job/web")["TaskGroups"][0]["Tasks"][0]["Resources"]["MemoryMB"]

    for count in range(2, 8):
        jobs.scale(calm, "web", count)
        time.sleep(3)

    assert memory() == 32
    runs(calm, "web", 7)


def test_a_task_inherits_none_of_the_agents_own_variables(calm, tmp_path):
    calm.env |= {"PGPASSWORD": "agents-own", "DATABASE_URL": "postgres://u:agents-own@db/x"}
    calm.add_node("n1")

    calm.submit(job("env", type="batch", script=f"env > {tmp_path}/seen"))

    wait(lambda: calm.allocations("env", ClientStatus="complete"), "the task")
    seen = (tmp_path / "seen").read_text()
    assert "PATH=" in seen and "agents-own" not in seen


@pytest.mark.needs_nomad
def test_a_password_in_a_jobs_environment_is_sealed_and_kept_from_readers(calm):
    calm.add_node("n1")
    text = job("db").replace('RELEASE = "1"', 'DB_PASSWORD = "c0rrect-h0rse"')
    calm.nomad("job", "run", "-detach", "-", stdin=text)
    (allocation,) = runs(calm, "db", 1)
    assert "c0rrect-h0rse" in json.dumps(calm.get("/v1/job/db"))

    with acting_as(calm, 'namespace "default" { policy = "read" }'):
        assert "c0rrect-h0rse" not in json.dumps(calm.get("/v1/job/db"))
        others = (
            "job/db/versions",
            "job/db/submission?version=0",
            f"allocation/{allocation['ID']}",
        )
        for path in others:
            with contextlib.suppress(ApiError):
                assert "c0rrect-h0rse" not in json.dumps(calm.get(f"/v1/{path}")), path
    stored = [file for file in calm.server.home.rglob("*") if file.is_file()]
    assert [file.name for file in stored if b"c0rrect-h0rse" in file.read_bytes()] == []


def test_a_namespace_can_neither_join_nor_delete_the_network_of_another(calm):
    calm.put("/v1/namespace/guests", {"Name": "guests"})
    calm.put("/v1/network/prod", {})
    joins = block("network", mode="overlay/prod", aliases=["db"])
    spec = calm.put("/v1/jobs/parse", {"JobHCL": job("db", joins), "Canonicalize": True})

    with acting_as(calm, 'namespace "guests" { policy = "write" }'):
        with pytest.raises(ApiError, match=r"^40[034]"):
            calm.delete("/v1/network/prod")
        with pytest.raises(ApiError, match=r"^40[03].*prod"):
            calm.put("/v1/jobs?namespace=guests", {"Job": spec | {"Namespace": "guests"}})


def test_a_node_cannot_move_itself_into_a_pool_to_get_its_secrets(calm, tmp_path):
    calm.put("/v1/node/pool/payments", {"Name": "payments"})
    calm.submit(block('job "pay"', group("g"), node_pool="payments"))
    env = {key: value for key, value in calm.env.items() if "TOKEN" not in key}
    (home := tmp_path / "edge").mkdir()
    argv = [*ROOST, "node", "--server", calm.address, "--data-dir", str(home / "data")]
    argv += ["--name", "edge", "--enable-raw-exec"]
    edge = Agent("edge", home, [*argv, "--join", calm.put("/v1/join-token", {})["Token"]], env)
    wait(lambda: calm.get("/v1/nodes"), "the node to join")
    edge.kill()

    calm.nodes["edge"] = Agent("edge", home, [*argv, "--node-pool", "payments"], env)
    (home := tmp_path / "new").mkdir()
    argv = [str(home / "data") if word.endswith("/data") else word for word in argv]
    argv += ["--name", "new", "--node-pool", "payments"]
    argv += ["--join", calm.put("/v1/join-token", {})["Token"]]
    calm.nodes["new"] = Agent("new", home, argv, env)

    holds(lambda: not calm.allocations("pay"), "the job stays off both nodes", 8)


@pytest.mark.needs_root("nft")
def test_a_job_exported_from_nomad_runs_with_the_constraints_that_nomad_added(calm):
    calm.add_node("n1")
    added = [
        constraint("${attr.nomad.service_discovery}", "=", "true"),
        constraint("${attr.consul.version}", "semver", ">= 1.8.0"),
        *(
            constraint(f"${{attr.plugins.cni.version.{name}}}", "semver", ">= 0.4.0")
            for name in ("bridge", "firewall", "host-local", "loopback", "portmap")
        ),
    ]

    calm.submit(job("moved", block("network", mode="bridge"), *added))

    runs(calm, "moved", 1, timeout=15)
