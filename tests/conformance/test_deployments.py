"""Updating a service job: rolling, in place, behind canaries, and back again."""

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import Cluster
from tests.conformance.jobs import block, canaries, deployment, ids, job, live, runs, stays, update


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), heartbeat_timeout=30)
    cluster.add_nodes("n1", "n2", "n3")
    yield cluster
    cluster.close()


@pytest.fixture
def three(shared):
    yield shared
    jobs.reset(shared)


def deploy(cluster, name, version, *blocks, count, **options):
    """Submit the job, wait for that version's deployment to succeed, and return what runs."""
    cluster.submit(job(name, *blocks, count=count, **options))
    deployment(cluster, name, version)
    return runs(cluster, name, count)


def task(cluster, name):
    return cluster.get(f"/v1/job/{name}")["TaskGroups"][0]["Tasks"][0]


def test_a_rolling_update_takes_no_more_than_max_parallel_out_of_service(three):
    policy = update(max_parallel=2, min_healthy_time="1500ms")
    old = deploy(three, "rolling", 0, policy, count=5)
    out_of_service = []

    def look():
        out_of_service.append(5 - len(jobs.serving(three.allocations("rolling"), 1)))

    three.submit(job("rolling", policy, count=5, release=2))
    deployment(three, "rolling", 1, meanwhile=look, DesiredTotal=5, HealthyAllocs=5)

    assert max(out_of_service) == 2
    new = runs(three, "rolling", 5)
    assert [jobs.index(a) for a in new] == [0, 1, 2, 3, 4]
    assert not ids(old) & ids(new)


def test_a_change_that_the_task_cannot_see_is_made_in_place_and_one_it_can_see_is_not(
    three, tmp_path
):
    starts = tmp_path / "starts"
    options = {"count": 2, "script": f"echo $RELEASE >> {starts}; {jobs.FOREVER}"}
    patient = block("restart", attempts=7)
    first = deploy(three, "change", 0, update(), **options)

    second = deploy(three, "change", 1, update(), patient, **options)
    assert ids(second) == ids(first)
    assert [a["JobVersion"] for a in second] == [1, 1]
    assert starts.read_text().split() == ["1", "1"]

    third = deploy(three, "change", 2, update(), patient, release=2, **options)
    assert not ids(third) & ids(first)
    assert starts.read_text().split() == ["1", "1", "2", "2"]


def test_submitting_an_unchanged_job_changes_nothing(three):
    before = deploy(three, "same", 0, update(), count=2)

    three.submit(job("same", update(), count=2))

    stays(three, "same", before)
    assert three.get("/v1/job/same")["Version"] == 0
    assert len(three.get("/v1/job/same/deployments")) == 1


def test_a_canary_runs_beside_the_old_allocations_until_it_is_promoted(three):
    policy = update(canary=1, max_parallel=2)
    old = deploy(three, "canary", 0, policy, count=3)

    three.submit(job("canary", policy, count=3, release=2))
    waiting, placed = canaries(three, "canary", 1, 1)
    assert set(waiting["TaskGroups"]["g"]["PlacedCanaries"]) == ids(placed)
    stays(three, "canary", old + placed)

    jobs.promote(three, waiting)
    deployment(three, "canary", 1, Promoted=True)
    new = runs(three, "canary", 3)
    assert [(jobs.index(a), a["JobVersion"]) for a in new] == [(0, 1), (1, 1), (2, 1)]
    assert ids(placed) < ids(new)


def test_an_unhealthy_version_is_rolled_back_with_auto_revert(three):
    policy = update(
        auto_revert=True, min_healthy_time="1s", healthy_deadline="8s", progress_deadline="10s"
    )
    blocks = (policy, jobs.NO_RESTART, jobs.NO_RESCHEDULE)
    old = deploy(three, "unhealthy", 0, *blocks, count=3)

    three.submit(job("unhealthy", *blocks, count=3, script=jobs.CRASH))

    deployment(three, "unhealthy", 1, "failed")
    deployment(three, "unhealthy", 2)
    assert task(three, "unhealthy")["Config"]["args"] == ["-c", jobs.FOREVER]
    assert len(ids(old) & ids(runs(three, "unhealthy", 3))) == 2


@pytest.mark.beyond_nomad("its deadline starts with the first placement, so it waits for ever")
def test_a_deployment_that_cannot_be_placed_fails_at_its_progress_deadline(three):
    old = deploy(three, "stuck", 0, update(), count=2)
    policy = update(canary=1, healthy_deadline="3s", progress_deadline="5s")

    three.submit(job("stuck", policy, count=2, memory=100_000))

    deployment(three, "stuck", 1, "running")
    deployment(three, "stuck", 1, "failed", timeout=30)
    stays(three, "stuck", old)
    assert three.get("/v1/job/stuck")["Version"] == 1


def test_a_newer_version_cancels_the_deployment_under_way_and_stops_its_canary(three):
    old = deploy(three, "newer", 0, update(canary=1), count=2)
    three.submit(job("newer", update(canary=1), count=2, release=2))
    _, (abandoned,) = canaries(three, "newer", 1, 1)

    three.submit(job("newer", update(canary=1), count=2, release=3))

    deployment(three, "newer", 1, "cancelled")
    _, placed = canaries(three, "newer", 2, 1)
    jobs.becomes(three, abandoned, "complete")
    assert ids(live(three, "newer")) == ids(old + placed)


def test_reverting_deploys_an_earlier_version_as_a_new_one(three, tmp_path):
    starts = tmp_path / "starts"
    options = {"count": 1, "script": f"echo $RELEASE >> {starts}; {jobs.FOREVER}"}
    deploy(three, "revert", 0, update(), **options)
    deploy(three, "revert", 1, update(), release=2, **options)

    three.put("/v1/job/revert/revert", {"JobID": "revert", "JobVersion": 0})

    deployment(three, "revert", 2)
    assert [a["JobVersion"] for a in runs(three, "revert", 1)] == [2]
    assert starts.read_text().split() == ["1", "2", "1"]
