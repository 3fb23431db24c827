"""Losing a server, or the store, loses nothing that was acknowledged and stops no task."""

import itertools
import os
import threading
import time
from contextlib import closing, suppress

import pytest

from roost.protocol.leader_lease import READ_LEASE_MS
from tests.conformance import jobs
from tests.conformance.cluster import ApiError, Cluster, holds, wait
from tests.conformance.releases import LAST_RELEASE, NEEDS_LAST_RELEASE, upgrade
from tests.conformance.trio import Trio

roost_only = pytest.mark.skipif(os.environ.get("TARGET") == "nomad", reason="Roost only")


@pytest.fixture
def trio(tmp_path):
    trio = Trio(tmp_path, heartbeat_timeout=10)
    yield trio
    trio.close()


def register(cluster, name, count=0, timeout=15):
    text = jobs.job(name, count=count)
    job = cluster.request("PUT", "/v1/jobs/parse", {"JobHCL": text, "Canonicalize": True}, timeout)
    return cluster.request("PUT", "/v1/jobs", {"Job": job}, timeout)


def names(cluster):
    return {job["ID"] for job in cluster.get("/v1/jobs")}


class Writer(threading.Thread):
    """Registers one job after another, and notes those that were acknowledged."""

    def __init__(self, cluster):
        super().__init__(daemon=True)
        self.cluster, self.acknowledged, self.done = cluster, [], threading.Event()

    def run(self):
        for number in itertools.count():
            if self.done.wait(0.01):
                return
            with suppress(OSError, ApiError):
                register(self.cluster, f"job-{number}")
                self.acknowledged.append(f"job-{number}")

    def makes_progress(self):
        so_far = len(self.acknowledged)
        wait(lambda: len(self.acknowledged) > so_far + 10, "writes to be acknowledged", timeout=30)

    def __enter__(self):
        self.start()
        self.makes_progress()
        return self

    def __exit__(self, *_):
        self.done.set()
        self.join()


def test_a_single_server_killed_mid_write_keeps_what_it_acknowledged(cluster):
    with Writer(cluster) as writer:
        for _ in range(3):
            cluster.server.kill()
            cluster.server.start()
            writer.makes_progress()
    assert set(writer.acknowledged) <= names(cluster)


def test_a_write_to_any_server_is_read_from_every_other(trio):
    for writer, reader in itertools.permutations(trio.servers, 2):
        name = f"{writer.name}-to-{reader.name}"
        trio.use(writer)
        register(trio, name)
        trio.use(reader)
        assert name in names(trio)


def test_killing_each_leader_in_turn_loses_no_write_and_restarts_no_task(trio):
    trio.add_nodes("n1", "n2")
    trio.submit(jobs.job("app", jobs.update(), count=4))
    jobs.deployment(trio, "app", 0)
    before = jobs.ids(jobs.runs(trio, "app", 4))
    with Writer(trio) as writer:
        for _ in range(3):
            leader = trio.leader()
            trio.use(trio.followers()[0])
            leader.kill()
            writer.makes_progress()
            leader.start()
            trio.use(leader)
            writer.makes_progress()
    assert set(writer.acknowledged) <= names(trio)
    assert jobs.ids(trio.allocations("app")) == before
    assert [a["TaskStates"]["main"]["Restarts"] for a in trio.running("app")] == [0] * 4
    jobs.scale(trio, "app", 6)
    jobs.runs(trio, "app", 6)


def is_deposed_early_when_killed(trio):
    leader, standbys = trio.leader(), trio.followers()
    for server in standbys:
        trio.use(server)
        wait(lambda: register(trio, "before"), f"{server.name} to pass a write on")
    leader.kill()
    wait(lambda: register(trio, "after"), "a successor")
    return any("is deposed" in (each.home / "agent.log").read_text() for each in standbys)


@roost_only
def test_a_killed_leader_is_deposed_before_its_lease_runs_out(trio):
    assert is_deposed_early_when_killed(trio)


@roost_only
@NEEDS_LAST_RELEASE
def test_a_leader_that_trusts_its_whole_lease_is_left_all_of_it(tmp_path):
    with closing(Trio(tmp_path, program=LAST_RELEASE)) as trio:
        trio.use(trio.leader())
        for server in trio.followers():
            upgrade(server)
        assert not is_deposed_early_when_killed(trio)


@roost_only
def test_a_leader_that_cannot_rule_out_a_challenge_answers_only_stale_reads(trio):
    trio.use(trio.leader())
    register(trio, "app")
    for member in trio.etcd:
        member.freeze()
    time.sleep(READ_LEASE_MS / 1000)
    assert [job["ID"] for job in trio.get("/v1/jobs?stale")] == ["app"]
    with pytest.raises(TimeoutError):
        trio.request("GET", "/v1/jobs", None, 1)
    for member in trio.etcd:
        member.thaw()
    assert wait(lambda: names(trio), "a read") == {"app"}


def test_a_leader_that_wakes_from_a_pause_cannot_undo_its_successor(trio):
    trio.add_node("n1")
    register(trio, "app", count=1)
    jobs.runs(trio, "app", 1)
    old = trio.leader()
    trio.use(trio.followers()[0])
    old.freeze()
    wait(lambda: register(trio, "app", count=3, timeout=2), "a successor", timeout=60)
    old.thaw()
    after = jobs.ids(jobs.runs(trio, "app", 3, timeout=90))
    for server in trio.servers:
        trio.use(server)
        wait(lambda: jobs.ids(trio.running("app")) == after, f"{server.name} to agree")
    holds(lambda: jobs.ids(trio.running("app")) == after, "the same three run", seconds=5)


@roost_only
def test_losing_one_etcd_member_loses_no_write(trio):
    with Writer(trio) as writer:
        for member in trio.etcd:
            member.kill()
            writer.makes_progress()
            member.start()
            time.sleep(3)
    assert set(writer.acknowledged) <= names(trio)


@roost_only
def test_without_etcd_writes_are_refused_and_tasks_run_on(trio):
    trio.add_node("n1")
    trio.submit(jobs.job("app", count=2))
    before = jobs.ids(jobs.runs(trio, "app", 2))
    for member in trio.etcd:
        member.kill()
    with pytest.raises(ApiError) as refusal:
        register(trio, "during", timeout=30)
    assert refusal.value.status >= 500
    time.sleep(trio.heartbeat_timeout + 2)
    for member in trio.etcd:
        member.start()
    wait(lambda: register(trio, "after"), "writes to work again")
    holds(lambda: jobs.ids(trio.running("app")) == before, "the same tasks run", seconds=5)


@roost_only
def test_a_snapshot_moves_a_single_server_to_etcd(trio, tmp_path):
    single, snapshot = Cluster(tmp_path / "single"), str(tmp_path / "backup")
    try:
        register(single, "app", count=1)
        register(single, "app", count=2)
        versions = single.get("/v1/job/app/versions")["Versions"]
        single.roost("snapshot", "save", snapshot)
    finally:
        single.close()
    trio.roost("snapshot", "restore", snapshot)
    assert wait(lambda: trio.get("/v1/job/app/versions"), "the job")["Versions"] == versions
