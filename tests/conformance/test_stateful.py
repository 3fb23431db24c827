"""Work that keeps state: host volumes, sticky claims on them, and nodes that fall silent."""

from pathlib import Path

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import Cluster
from tests.conformance.jobs import (
    becomes,
    block,
    job,
    nodes,
    prefer,
    replacement,
    runs,
    stays,
    update,
    volume,
)

pytestmark = pytest.mark.needs_nomad

STICKY = volume("data", sticky=True)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"), heartbeat_timeout=30)
    cluster.add_nodes("n1", "n2", "n3", "n4")
    yield cluster
    cluster.close()


@pytest.fixture(scope="module")
def data(shared):
    """A volume named "data" on each of n1, n2 and n3, by node. n4 has none."""
    return jobs.create_volumes(shared, data=["n1", "n2", "n3"])["data"]


@pytest.fixture
def four(shared, data):
    yield shared
    jobs.reset(shared)


def database(name, data, *blocks, script=jobs.FOREVER, **options):
    """A job whose every allocation signs the diary in the volume that it was given."""
    return job(name, update(), *blocks, script=jobs.diary(data, name) + script, **options)


def start(cluster, name, hcl):
    cluster.submit(hcl)
    jobs.deployment(cluster, name, 0)
    return runs(cluster, name, 1)[0]


def elsewhere(allocation):
    return prefer(*{"n1", "n2", "n3"} - {allocation["NodeName"]})


def claimed(cluster, name):
    return sorted(claim["VolumeID"] for claim in jobs.claims(cluster, name))


def test_volumes_of_one_name_on_several_nodes_are_separate_and_attract_their_jobs(four, data):
    assert len({each["ID"] for each in data.values()}) == 3
    assert len({each["HostPath"] for each in data.values()}) == 3
    assert all(Path(each["HostPath"]).is_dir() for each in data.values())

    four.submit(job("wide", volume("data"), jobs.ONE_PER_NODE, count=4))

    jobs.blocked(four, "wide")
    assert nodes(runs(four, "wide", 3)) == ["n1", "n2", "n3"]


@pytest.mark.needs_root("runc crun")
def test_a_job_waits_for_its_volume_and_then_finds_it_mounted(four):
    mount = block("volume_mount", volume="late", destination="/srv/late")
    script = "until echo $NOMAD_ALLOC_ID >> /srv/late/diary; do sleep 0.2; done; " + jobs.FOREVER
    four.submit(job("early", volume("late"), driver="exec", task=mount, script=script))
    jobs.blocked(four, "early")
    assert four.allocations("early") == []

    late = jobs.create_volumes(four, late=["n4"])["late"]["n4"]
    Path(late["HostPath"]).chmod(0o777)  # The task does not run as root.

    (only,) = runs(four, "early", 1)
    assert only["NodeName"] == "n4"
    jobs.diary_reads(late, "diary", only)


@pytest.mark.beyond_nomad("it reschedules onto another node's empty volume")
def test_a_sticky_job_returns_to_its_volume_after_a_failure(four, data, tmp_path):
    blocks = (STICKY, jobs.NO_RESTART, jobs.RESCHEDULE)
    script = jobs.crash_on(tmp_path / "crash")
    first = start(four, "fails", database("fails", data, *blocks, script=script))
    home = data[first["NodeName"]]

    (tmp_path / "crash").touch()

    jobs.diary_reads(home, "fails", first, replacement(four, first))
    assert claimed(four, "fails") == [home["ID"]]


def test_a_sticky_job_returns_to_its_volume_after_a_destructive_update(four, data):
    first = start(four, "updated", database("updated", data, STICKY))
    home = data[first["NodeName"]]

    four.submit(database("updated", data, STICKY, elsewhere(first), release=2))

    jobs.diary_reads(home, "updated", first, replacement(four, first))
    assert claimed(four, "updated") == [home["ID"]]


def test_a_sticky_job_returns_to_its_volume_after_being_stopped_and_run_again(four, data):
    first = start(four, "rerun", database("rerun", data, STICKY))
    home = data[first["NodeName"]]

    jobs.stop(four, "rerun")
    assert claimed(four, "rerun") == [home["ID"]]
    four.submit(database("rerun", data, STICKY, elsewhere(first)))

    jobs.diary_reads(home, "rerun", first, replacement(four, first))


def test_a_drained_sticky_job_waits_for_its_own_volume_rather_than_take_a_namesake(four, data):
    first = start(four, "drained", database("drained", data, STICKY))
    node = first["NodeName"]

    jobs.drain(four, node)
    becomes(four, first, "complete")
    jobs.blocked(four, "drained")
    jobs.node_is(four, node, DrainStrategy=None)
    stays(four, "drained", [], 3)

    jobs.set_eligible(four, node, True)
    jobs.diary_reads(data[node], "drained", first, replacement(four, first))
    assert claimed(four, "drained") == [data[node]["ID"]]


@pytest.mark.beyond_nomad("it ignores such a claim")
def test_a_claim_still_binds_after_its_allocation_is_garbage_collected(four, data):
    first = start(four, "collected", database("collected", data, STICKY))
    node = first["NodeName"]
    jobs.drain(four, node)
    becomes(four, first, "complete")
    jobs.node_is(four, node, DrainStrategy=None)

    four.put("/v1/system/gc")
    stays(four, "collected", [])
    four.put("/v1/job/collected/evaluate", {"JobID": "collected"})
    stays(four, "collected", [])

    jobs.set_eligible(four, node, True)
    jobs.diary_reads(data[node], "collected", first, replacement(four, first))


def test_deleting_a_claim_frees_the_job_to_take_another_volume(four, data):
    first = start(four, "freed", database("freed", data, STICKY))
    start(four, "bystander", database("bystander", data, STICKY))
    (claim,) = jobs.claims(four, "freed")
    assert (claim["JobID"], claim["TaskGroupName"], claim["VolumeName"]) == ("freed", "g", "data")
    assert claim["VolumeID"] == data[first["NodeName"]]["ID"]
    jobs.stop(four, "freed")

    four.delete(f"/v1/volumes/claim/{claim['ID']}")

    assert [each["JobID"] for each in four.get("/v1/volumes/claims")] == ["bystander"]
    jobs.set_eligible(four, first["NodeName"], False)
    four.submit(database("freed", data, STICKY))
    second = replacement(four, first)
    assert second["NodeName"] != first["NodeName"]
    assert claimed(four, "freed") == [data[second["NodeName"]]["ID"]]


def test_a_job_that_is_not_sticky_claims_nothing_and_moves_to_a_namesake(four, data):
    first = start(four, "loose", database("loose", data, volume("data")))
    assert claimed(four, "loose") == []

    jobs.drain(four, first["NodeName"])

    second = replacement(four, first)
    assert second["NodeName"] in set(data) - {first["NodeName"]}
    jobs.diary_reads(data[second["NodeName"]], "loose", second)


@pytest.mark.beyond_nomad("a replica can move to an unclaimed, empty volume")
def test_two_sticky_replicas_each_keep_their_own_volume_through_an_update(four, data):
    four.submit(database("pair", data, STICKY, jobs.ONE_PER_NODE, count=2))
    jobs.deployment(four, "pair", 0)
    old = runs(four, "pair", 2)
    unused = prefer(*set(data) - set(nodes(old)))

    four.submit(database("pair", data, STICKY, jobs.ONE_PER_NODE, unused, count=2, release=2))

    jobs.deployment(four, "pair", 1)
    for before, after in zip(old, runs(four, "pair", 2), strict=True):
        jobs.diary_reads(data[before["NodeName"]], "pair", before, after)
    assert claimed(four, "pair") == sorted(data[node]["ID"] for node in nodes(old))


def test_a_sticky_job_waits_for_a_node_that_went_down(cluster):
    cluster.add_nodes("n1", "n2")
    data = jobs.create_volumes(cluster, data=["n1", "n2"])["data"]
    first = start(cluster, "db", database("db", data, STICKY))
    node = cluster.nodes[first["NodeName"]]

    node.freeze()
    becomes(cluster, first, "lost")
    jobs.blocked(cluster, "db")
    stays(cluster, "db", [])

    node.thaw()
    jobs.diary_reads(data[node.name], "db", first, replacement(cluster, first))


def fall_silent(cluster, *blocks, **disconnect):
    """Run "edge" on one of two nodes and freeze that node; return the allocation and the node."""
    cluster.add_nodes("n1", "n2")
    original = start(
        cluster, "edge", job("edge", update(), block("disconnect", **disconnect), *blocks)
    )
    node = cluster.nodes[original["NodeName"]]
    node.freeze()
    becomes(cluster, original, "unknown")
    jobs.node_is(cluster, node.name, Status="disconnected")
    return original, node


@pytest.mark.parametrize(
    ("reconcile", "winner"),
    [("keep_original", 0), ("keep_replacement", 1), ("longest_running", 0)],
    ids=["keep_original", "keep_replacement", "longest_running"],
)
def test_a_disconnected_allocation_is_replaced_and_reconcile_picks_the_survivor(
    cluster, reconcile, winner
):
    original, node = fall_silent(cluster, lost_after="10m", replace=True, reconcile=reconcile)
    both = [original, replacement(cluster, original)]
    assert jobs.status(cluster, original) == "unknown"

    node.thaw()

    becomes(cluster, both[1 - winner], "complete")
    assert jobs.ids(runs(cluster, "edge", 1)) == {both[winner]["ID"]}


@pytest.mark.parametrize("rescheduling", [jobs.RESCHEDULE, jobs.NO_RESCHEDULE], ids=["on", "off"])
def test_with_replace_false_the_original_is_waited_for_whatever_the_rescheduling(
    cluster, rescheduling
):
    original, node = fall_silent(cluster, rescheduling, lost_after="10m", replace=False)
    stays(cluster, "edge", [], 7)

    node.thaw()

    becomes(cluster, original, "running")
    assert jobs.ids(cluster.allocations("edge")) == {original["ID"]}


@pytest.mark.beyond_nomad("it lets the reschedule policy overrule replace")
def test_replace_true_gives_a_stand_in_even_with_rescheduling_disabled(cluster):
    policy = {"lost_after": "10m", "replace": True, "reconcile": "keep_original"}
    original, node = fall_silent(cluster, jobs.NO_RESCHEDULE, **policy)
    stand_in = replacement(cluster, original)

    node.thaw()

    becomes(cluster, stand_in, "complete")
    assert jobs.ids(runs(cluster, "edge", 1)) == {original["ID"]}


def test_after_lost_after_the_original_is_lost_and_does_not_win_on_its_return(cluster):
    original, node = fall_silent(cluster, lost_after="6s", replace=True, reconcile="keep_original")
    stand_in = replacement(cluster, original)
    becomes(cluster, original, "lost")

    node.thaw()

    jobs.node_is(cluster, node.name, Status="ready")
    stays(cluster, "edge", [stand_in], 3)


@pytest.mark.beyond_nomad("it starts a second copy after lost_after")
def test_with_replace_false_there_is_no_second_copy_even_after_lost_after(cluster):
    original, node = fall_silent(cluster, lost_after="4s", replace=False)

    jobs.node_is(cluster, node.name, Status="down")

    stays(cluster, "edge", [], 4)
    assert jobs.ids(cluster.allocations("edge")) == {original["ID"]}
