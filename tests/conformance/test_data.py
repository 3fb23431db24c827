"""A replica finds its data on real nodes. For Roost only."""

import json
import shutil

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import Cluster, wait
from tests.conformance.container_lab import NEEDS_CONTAINERS
from tests.conformance.jobs import FOREVER, block, job
from tests.images import busybox_image

pytestmark = pytest.mark.beyond_nomad("Nomad ties no replica to its data in these ways")


def stack(folder):
    return f"""
services:
  db:
    image: IMAGE
    init: true
    stop_grace_period: 1s
    command: sh -c 'echo row >> /data/rows; wc -l < /data/rows; sleep 600'
    restart: unless-stopped
    volumes: ["{folder}:/data"]
"""


@NEEDS_CONTAINERS
def test_a_stack_starts_beside_the_data_that_was_there_and_moves_with_a_copy(container_lab):
    lab = container_lab
    (lab.disk_of("b") / "pg").mkdir()
    (lab.disk_of("b") / "pg/rows").write_text("row\n")
    lab.deploy("s", stack(lab.own_disk / "pg"))
    (first,) = jobs.runs(lab, "s_db", 1)
    wait(lambda: lab.log(first) == ["2"], "it to add to the rows that were there")

    jobs.drain(lab, "b", deadline=2)
    wait(lambda: "roost volume claim delete" in lab.roost("why", "s_db", exits=(0, 1, 2)), "why")
    shutil.copytree(lab.disk_of("b") / "pg", lab.disk_of("a") / "pg")
    (claim,) = lab.get("/v1/volumes/claims")
    lab.roost("volume", "claim", "delete", claim["ID"])

    (second,) = jobs.runs(lab, "s_db", 1)
    wait(lambda: lab.log(second) == ["3"], "it to go on from the copy")


def test_a_sticky_disk_outlasts_a_stop_and_a_collection_until_it_is_deleted(tmp_path):
    cluster = Cluster(tmp_path)
    script = f"echo row >> $NOMAD_ALLOC_DIR/data/rows; {FOREVER}"

    def rows():
        return [file.read_text().count("row") for file in node.home.rglob("rows")]

    def stop_and_collect():
        cluster.roost("job", "stop", "cache")
        cluster.roost("system", "gc")
        wait(lambda: not cluster.get("/v1/allocations"), "its records to be collected")

    try:
        node = cluster.add_node("n1")
        for expected in ([1], [2]):
            cluster.submit(job("cache", block("ephemeral_disk", sticky=True), script=script))
            wait(lambda expected=expected: rows() == expected, "it to write a row")
            stop_and_collect()

        assert "cache.g[0]  n1    kept" in cluster.roost("volume", "disk", "list")
        (disk,) = json.loads(cluster.roost("volume", "disk", "list", "--json"))
        cluster.roost("volume", "disk", "delete", disk["ID"])
        wait(lambda: not list(node.home.glob("data/alloc/*")), "the files to go")
    finally:
        cluster.close()


def test_a_restore_keeps_the_volume_of_a_node_that_is_down(tmp_path):
    cluster = Cluster(tmp_path)
    volume = block('volume "d"', type="host", source="db", provision="per-slot")
    db = job("db", volume, script=f"echo row >> $ROOST_VOLUME_d/rows; {FOREVER}")
    try:
        cluster.roost("snapshot", "save", str(tmp_path / "old.snap"))
        node = cluster.add_node("n1")
        cluster.submit(db)
        wait(lambda: list(node.home.rglob("rows")), "it to write a row")
        node.kill()
        cluster.roost("snapshot", "restore", "--yes", str(tmp_path / "old.snap"))
        cluster.add_node("n2")
        cluster.submit(db)

        assert "runs only beside its own volume" in cluster.roost("why", "db", exits=(0, 1, 2))
        assert [each["State"] for each in cluster.get("/v1/volumes?type=host")] == ["unavailable"]
        node.start()
        wait(lambda: next(node.home.rglob("rows")).read_text() == "row\nrow\n", "its data")
    finally:
        cluster.close()


@NEEDS_CONTAINERS
def test_a_stack_that_is_deployed_again_has_its_images_volume_and_a_new_container(container_lab):
    lab = container_lab
    lab.registry.push("db:1", busybox_image({}, Volumes={"/data": {}}))
    text = "services: {db: {image: REGISTRY/db:1, init: true, command: sleep 600}}"
    lab.deploy("s", text)
    lab.inside("s_db", "touch /data/row /own")
    lab.roost("stack", "remove", "s")
    lab.roost("system", "gc")
    lab.deploy("s", text)
    assert lab.inside("s_db", "find /data /own -type f 2>/dev/null; true") == "/data/row"
