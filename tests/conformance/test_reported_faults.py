"""Faults that users of other orchestrators reported, and that Roost must not have."""

import contextlib
import json
import shutil
import threading
import time

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import Agent, Cluster, holds, wait
from tests.conformance.everyday import lines
from tests.conformance.jobs import block, deployment, group, job, runs, update

ONCE = (jobs.NO_RESTART, jobs.NO_RESCHEDULE)


@pytest.fixture
def calm(tmp_path):
    """A server that is patient with slow nodes, and has none yet."""
    cluster = Cluster(tmp_path, heartbeat_timeout=30)
    yield cluster
    cluster.close()


@pytest.fixture
def one(calm):
    calm.add_node("n1")
    return calm


@pytest.fixture
def small_disk(calm, mount_disk):
    """100 MB, on which the nodes that the test adds keep their data."""
    calm.root = mount_disk(megabytes=100)
    return calm.root


def with_job_blocks(name, *blocks, type="batch"):
    return block(f'job "{name}"', *blocks, type=type)


def last_events(cluster, name):
    states = [s for a in cluster.allocations(name) for s in (a["TaskStates"] or {}).values()]
    return [event["DisplayMessage"][:300] for state in states for event in state["Events"][-4:]]


def outcome(cluster, name, timeout=60):
    """How the job's first allocation ended."""

    def ended():
        return [a for a in cluster.allocations(name) if a["ClientStatus"] in ("complete", "failed")]

    return wait(ended, f"{name} to end", timeout)[0]["ClientStatus"]


def children(cluster, parent):
    return [each for each in cluster.get("/v1/jobs") if each["ParentID"] == parent]


def on_disk(name, megabytes, **options):
    logs = block("logs", max_files=1, max_file_size=1)
    return job(name, block("ephemeral_disk", size=megabytes), task=logs, **options)


def test_optional_meta_that_a_dispatch_leaves_out_is_empty(one, tmp_path):
    """nomad#3720: an optional key that is not given must read as empty text."""
    script = f"echo '<${{NOMAD_META_suffix}}>' > {tmp_path}/seen"
    asks = block("parameterized", meta_optional=["suffix"])
    one.submit(with_job_blocks("export", asks, group("g", *ONCE, script=script)))

    child = one.put("/v1/job/export/dispatch", {"JobID": "export"})["DispatchedJobID"]

    assert outcome(one, child) == "complete", last_events(one, child)
    assert lines(tmp_path / "seen") == ["<>"]


def test_log_rotation_keeps_each_line_in_one_file(one, tmp_path):
    """nomad#1048: a shipper that reads the files one by one must never meet half a line."""
    record = json.dumps({"level": "info", "text": "x" * 70})
    script = f"yes '{record}' | head -n 35000; sleep 3"
    logs = block("logs", max_files=10, max_file_size=1)
    one.submit(job("chatty", *ONCE, type="batch", script=script, task=logs))
    assert outcome(one, "chatty") == "complete"

    files = sorted((tmp_path / "n1").rglob("main.stdout.[0-9]"))
    assert len(files) >= 3
    assert [(f.name, line) for f in files for line in lines(f) if line != record] == []


def test_a_new_node_does_not_rerun_past_launches_of_a_periodic_sysbatch_job(one, tmp_path):
    """nomad#17395: launches that had finished before a node joined stay finished."""
    yearly = block("periodic", crons=["@yearly"], prohibit_overlap=True)
    work = group("g", script=f"echo $NODE >> {tmp_path}/ran")
    one.submit(with_job_blocks("sweep", yearly, work, type="sysbatch"))
    for count in (1, 2, 3):
        one.put("/v1/job/sweep/periodic/force")
        wait(
            lambda n=count: [c["Status"] for c in children(one, "sweep")] == ["dead"] * n,
            f"launch {count} to finish",
        )
        holds(lambda n=count: len(lines(tmp_path / "ran")) == n, "one run a launch", 1.5)

    one.add_node("n2")

    time.sleep(15)
    assert lines(tmp_path / "ran") == ["n1"] * 3


@pytest.mark.needs_root
def test_an_agents_restart_does_not_count_used_disk_twice(calm, small_disk):
    """nomad#14871: what a task has written within its reservation is not taken off again."""
    node = calm.add_node("n1")
    script = "head -c 35M /dev/zero > local/store; touch local/done; exec sleep 600"
    calm.submit(on_disk("first", 40, script=script))
    wait(lambda: list(small_disk.rglob("done")), "the first job to write its data")
    before = calm.get(f"/v1/node/{node.id}")["ModifyIndex"]
    node.kill()
    node.start()
    wait(lambda: calm.get(f"/v1/node/{node.id}")["ModifyIndex"] > before, "the agent to be back")

    calm.submit(on_disk("second", 40))

    offered = calm.get(f"/v1/node/{node.id}")["NodeResources"]["Disk"]["DiskMB"]
    wait(lambda: calm.running("second"), f"40 + 40 MB to fit 100 MB (offers {offered})", 30)


def test_an_automatic_rollback_does_not_wait_for_a_promotion(one, tmp_path):
    """nomad#10882: going back to the stable version needs no operator to promote canaries."""
    times = {"min_healthy_time": "4s", "healthy_deadline": "25s", "progress_deadline": "30s"}
    policy = update(canary=1, max_parallel=3, auto_revert=True, **times)
    one.submit(job("shop", policy, *ONCE, count=3))
    deployment(one, "shop", 0)
    only_the_first_lives = f"mkdir {tmp_path}/first || exit 1; exec sleep 600"
    one.submit(job("shop", policy, *ONCE, count=3, script=only_the_first_lives))
    jobs.promote(one, jobs.canaries(one, "shop", 1, 1)[0])
    deployment(one, "shop", 1, "failed", timeout=90)

    try:
        runs(one, "shop", 3, JobVersion=2, timeout=40)
    except AssertionError as error:
        said = [each["StatusDescription"] for each in jobs.deployments(one, "shop", 2)]
        raise AssertionError(f"{error}\n{said}") from None


@pytest.mark.parametrize(
    ("service_in", "delay_in"), [("task", "task"), ("group", "task"), ("group", "group")]
)
def test_a_restart_takes_the_service_out_before_it_signals_the_task(
    one, tmp_path, service_in, delay_in
):
    """nomad#20020: with a `shutdown_delay`, traffic leaves before `alloc restart` stops a task."""
    signalled = tmp_path / "signalled"
    script = f"trap 'touch {signalled}; exit' INT TERM; while :; do sleep 0.1; done"
    parts = {"group": [jobs.static_port(8080)], "task": []}
    parts[service_in].append(block("service", name="api", provider="nomad", port="main"))
    parts[delay_in].append('shutdown_delay = "12s"')
    one.submit(job("api", *parts["group"], script=script, task="\n".join(parts["task"])))
    (allocation,) = runs(one, "api", 1)

    def offered():
        return [each for each in one.get("/v1/service/api") or [] if each.get("Healthy", True)]

    wait(offered, "the service to be listed")
    path = f"/v1/client/allocation/{allocation['ID']}/restart"
    threading.Thread(target=one.put, args=(path, {}), daemon=True).start()
    asked = time.monotonic()

    wait(lambda: not offered() or signalled.exists(), "the restart to begin")
    after = f"signalled {time.monotonic() - asked:.1f} s after the request, while still offered"
    assert not signalled.exists(), after
    holds(lambda: not signalled.exists(), "the task runs on, out of traffic", 4)
    wait(signalled.exists, "the signal")
    wait(offered, "the service to be back")


def test_a_cloned_machine_does_not_take_over_the_node_that_it_was_copied_from(one, tmp_path):
    """nomad#1240: two live agents with one copied id must not both run that node's work."""
    original = one.nodes["n1"]
    original.kill()
    home = tmp_path / "clone"
    shutil.copytree(original.home, home, ignore=shutil.ignore_patterns("keeper", "*.sock"))
    original.start()
    one.submit(job("solo", script=f"echo $NODE >> {tmp_path}/ran; exec sleep 600"))
    runs(one, "solo", 1)
    renamed = {"n1": "clone", str(original.home / "data"): str(home / "data")}

    argv = [renamed.get(word, word) for word in original.argv]
    one.nodes["clone"] = Agent("clone", home, argv, original.env)

    time.sleep(30)
    assert lines(tmp_path / "ran") == ["n1"]
    assert one.get(f"/v1/node/{original.id}")["Name"] == "n1"


@pytest.mark.needs_root
def test_finished_batch_runs_give_way_when_the_disk_runs_short(calm, small_disk):
    """nomad#2225: the files of ended runs are deleted before they keep a new run from working."""
    calm.add_node("n1")
    logs = block("logs", max_files=1, max_file_size=1)
    script = "head -c 30M /dev/zero > local/input"
    work = group("g", *ONCE, block("ephemeral_disk", size=35), script=script, task=logs)
    calm.submit(with_job_blocks("convert", block("parameterized"), work))
    ended = []

    for turn in range(4):
        if turn == 3:  # The disk is 90% full. Nomad looks once a minute.
            with contextlib.suppress(AssertionError):
                wait(lambda: shutil.disk_usage(small_disk).free > 35 * 2**20, "room", 75, every=1)
        child = calm.put("/v1/job/convert/dispatch", {"JobID": "convert"})["DispatchedJobID"]
        with contextlib.suppress(AssertionError):
            outcome(calm, child)
        ended += [a["ClientStatus"] for a in calm.allocations(child)]

    free = shutil.disk_usage(small_disk).free // 2**20
    assert ended == ["complete"] * 4, (f"{free} MB free", last_events(calm, child))
