"""Volumes move between real nodes, by real rsync, and lose nothing whatever is killed."""

import mmap
import os
import shutil
import time
from contextlib import closing

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ApiError, Cluster, wait
from tests.conformance.lab import shell
from tests.conformance.trio import Trio
from tests.conformance.volumes import (
    COUNT,
    counts_on,
    fill_oddly,
    folder_of,
    picture,
    start_counter,
    volume_named,
)
from tests.etcd import PROGRAM as ETCD

pytestmark = pytest.mark.needs("rsync")

MEGABYTE = 2**20


@pytest.fixture
def pair(tmp_path):
    with closing(Cluster(tmp_path, "roost")) as cluster:
        cluster.add_nodes("a", "b")
        yield cluster


def latest(cluster):
    return cluster.get("/v1/volumes/moves")[-1]


def begin_slowly(cluster, megabytes=6):
    """Returns in the middle of a first pass that takes seconds."""
    (folder_of(cluster, "db") / "ballast").write_bytes(os.urandom(megabytes * MEGABYTE))
    cluster.roost("volume", "move", "db", "--to", "b", "--limit", "2M", "--detach")
    wait(lambda: latest(cluster)["SentBytes"] > MEGABYTE, "the copy to be under way")


def ends(cluster, stage):
    wait(lambda: latest(cluster)["Stage"] in ("done", "failed", "cancelled"), "its end", 90)
    assert latest(cluster)["Stage"] == stage, latest(cluster)


def folders_on(cluster, node):
    return sorted((cluster.root / node / "data/volumes").glob("*"))


def test_everything_arrives_whole_and_comes_back(pair):
    old = start_counter(pair)
    fill_oddly(old)
    before = picture(old)

    said = pair.roost("volume", "move", "db", "--to", "b")

    assert 'Volume "db": moved to b' in said
    counts_on(pair, "b")
    assert picture(folder_of(pair, "db")) == before == picture(old)
    assert "retired" in pair.roost("volume", "list")

    pair.roost("volume", "move", "db", "--to", "a")
    counts_on(pair, "a")
    assert picture(folder_of(pair, "db")) == before


def test_changes_that_keep_a_files_size_and_time_are_not_missed(pair, tmp_path):
    old = start_counter(pair)
    for name in ("a-reset", "a-mapped", "a-linked", "a-gone"):
        (old / name).write_bytes(b"old" * 2000)
    (old / "a-twin").hardlink_to(old / "a-linked")
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_text("not the volume's")
    (old / "a-place").symlink_to(outside)
    untouched = picture(outside)
    (old / "a-locked").mkdir()
    (locked := old / "a-locked/file").write_text("old")
    locked.chmod(0o444)
    locked.parent.chmod(0o555)
    with (old / "a-mapped").open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:3] = b"mid"
        begin_slowly(pair)

        memory[:3] = b"new"
        for name in ("a-reset", "a-twin"):
            times = (old / name).stat()
            if name == "a-twin":
                (old / name).unlink()
            (old / name).write_bytes(b"new" * 2000)
            os.utime(old / name, ns=(times.st_atime_ns, times.st_mtime_ns))
        locked.chmod(0o644)
        locked.write_text("new")
        (old / "a-gone").unlink()
        (old / "a-place").unlink()
        (old / "a-place").mkdir()
        (old / "a-place/file").write_text("the volume's")
        ends(pair, "done")

    assert picture(folder_of(pair, "db")) == picture(old)
    assert picture(outside) == untouched


LAST_ACTS = """
cd "$ROOST_VOLUME_data"; [ -d top ] && exec sleep 1d
mkdir -p top/from/tree/deep top/to top/quiet; cd top
for each in from/tree/deep/file from/gone 'quiet/#odd *' quiet/mode; do echo old > "$each"; done
leave() {
  mv from/tree to; rm from/gone; ln -s /etc to/link; chmod 600 quiet/mode
  touch -r 'quiet/#odd *' to/time; echo new > 'quiet/#odd *'; touch -r to/time 'quiet/#odd *'; exit
}
trap leave INT TERM; touch ready; while true; do sleep 0.02; done
"""


def test_what_a_task_does_as_it_stops_arrives_in_one_pause(pair):
    old = start_counter(pair, script=LAST_ACTS)
    wait((old / "top/ready").exists, "its files")
    time.sleep(1.1)  # A pass also takes what changed in the second before the last one.

    pair.roost("volume", "move", "db", "--to", "b")

    assert (old / "top/to/tree/deep/file").exists()
    assert picture(folder_of(pair, "db")) == picture(old)
    assert len(pair.get("/v1/job/db/allocations")) == 2


def test_progress_is_shown_and_cancelling_leaves_the_task_undisturbed(pair):
    start_counter(pair)
    before = jobs.ids(pair.running("db"))
    begin_slowly(pair, megabytes=30)

    assert " left" in pair.roost("volume", "moves")
    assert 'The volume "db" is moving to b' in pair.roost("why", "db", exits=(0, 2))
    pair.roost("volume", "move", "db", "--cancel")

    wait(lambda: not folders_on(pair, "b"), "the copy to be deleted")
    counts_on(pair, "a")
    assert jobs.ids(pair.running("db")) == before


@pytest.mark.parametrize("moment", ["copying", "finishing"])
@pytest.mark.parametrize("victim", ["a", "b", "server"])
def test_a_move_resumes_after_a_kill(pair, victim, moment):
    late = f"head -c {5 * MEGABYTE} /dev/urandom > late; exit 0"
    old = start_counter(pair, script=COUNT.replace("exit 0", f"[ -e late ] && exit; {late}"))
    begin_slowly(pair, megabytes=3)
    wait(lambda: (m := latest(pair))["Stage"] == moment and m["SentBytes"] > MEGABYTE, moment)

    agent = pair.nodes.get(victim, pair.server)
    agent.kill()
    agent.start()

    ends(pair, "done")
    counts_on(pair, "b")
    assert picture(folder_of(pair, "db")) == picture(old)


@pytest.mark.needs(ETCD)
def test_a_move_outlives_its_leader(tmp_path):
    with closing(Trio(tmp_path, "roost")) as trio:
        trio.add_nodes("a", "b")
        old = start_counter(trio)
        leader = trio.leader()
        trio.use(trio.followers()[0])
        begin_slowly(trio)

        leader.kill()

        ends(trio, "done")
        counts_on(trio, "b")
        assert picture(folder_of(trio, "db")) == picture(old)


@pytest.mark.needs_root("nft")
def test_a_move_waits_out_a_cut_network(lab):
    lab.add_nodes("a", "b")
    start_counter(lab)
    begin_slowly(lab)

    shell("ip link set to-b down")
    wait(lambda: latest(lab)["Description"] == "node b is silent", "the cut to be noticed")
    counts_on(lab, "a")
    shell("ip link set to-b up")

    ends(lab, "done")
    counts_on(lab, "b")


@pytest.mark.needs_root("mount")
def test_a_target_without_room_is_refused_and_one_that_fills_up_is_cleared(pair, mount_disk):
    disk, volumes = mount_disk(20), pair.root / "b/data/volumes"
    volumes.symlink_to(disk)
    old = start_counter(pair)
    before = jobs.ids(pair.running("db"))
    (old / "large").write_bytes(os.urandom(25 * MEGABYTE))

    said = pair.roost("volume", "move", "db", "--to", "b", exits=(1,))
    assert "stays on a: on node b, there is room for 18 MiB, and the volume has 25 MiB" in said

    (old / "large").unlink()
    begin_slowly(pair, megabytes=10)
    (disk / "other").write_bytes(bytes(shutil.disk_usage(disk).free - 3 * MEGABYTE))
    ends(pair, "failed")

    assert "No space left" in latest(pair)["Description"]
    wait(lambda: folders_on(pair, "b") == [volumes / "other"], "the copy to be deleted")
    counts_on(pair, "a")
    assert jobs.ids(pair.running("db")) == before


def test_a_drain_says_what_it_strands_and_can_take_it_along(pair):
    (start_counter(pair) / "ballast").write_bytes(os.urandom(3 * MEGABYTE))

    said = pair.roost("what-if", "--drain", "a", "--move-volumes")
    assert "1 volume would move, with 3.0" in said
    said = pair.roost("node", "drain", "a", exits=(2,))
    assert said.count('The volume "db", which db.g[0] claims, would stay behind on a.') == 1
    assert "roost volume move --to NODE" in pair.roost("why", "db", exits=(0, 2))

    assert "moved to b" in pair.roost("node", "drain", "a", "--move-volumes")
    counts_on(pair, "b")


def test_a_migrating_disk_arrives_before_its_task_starts(pair):
    script = 'for f in "$NOMAD_ALLOC_DIR/data/log" local/log; do echo $NODE >> "$f"; done; sleep 1d'
    disk = jobs.block("ephemeral_disk", migrate=True)
    pair.submit(jobs.job("web", disk, jobs.prefer("a"), script=script))

    def logs_read(node, text):
        [each] = wait(lambda: pair.running("web", NodeName=node), f"web to run on {node}")
        home = pair.root / node / "data/alloc" / each["ID"]
        logs = home / "alloc/data/log", home / "main/local/log"
        wait(lambda: [log.read_text().split() for log in logs] == [text] * 2, f"{text} in both")

    logs_read("a", ["a"])
    assert "stay behind" not in pair.roost("node", "drain", "a", "--force")
    logs_read("b", ["a", "b"])
    pair.roost("node", "drain", "a", "--disable")
    pair.roost("node", "drain", "b", "--force")
    logs_read("a", ["a", "b", "a"])


def test_a_token_reaches_only_the_volumes_of_its_own_namespace(pair):
    start_counter(pair)
    begin_slowly(pair, megabytes=30)
    path, move = f"/v1/volume/host/{volume_named(pair, 'db')['ID']}", latest(pair)["ID"]
    pair.put("/v1/namespace/other", {"Name": "other"})
    pair.put("/v1/acl/policy/p", {"Name": "p", "Rules": 'namespace "other" { policy = "write" }'})
    pair.token = pair.put("/v1/acl/token", {"Type": "client", "Policies": ["p"]})["SecretID"]

    for method, route in [
        ("PUT", f"{path}/move?namespace=other"),
        ("GET", f"{path}/export?namespace=other"),
        ("DELETE", f"/v1/volumes/move/{move}?namespace=other"),
        ("PUT", "/v1/volume/host/import?name=x"),
    ]:
        with pytest.raises(ApiError, match="Permission denied"):
            pair.request(method, route, {"NodeID": "x"} if method == "PUT" else None)
    assert not pair.get("/v1/volumes/moves?namespace=*")
    assert not pair.get("/v1/volumes/sizes?namespace=*")
