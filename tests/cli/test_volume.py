import re
from pathlib import Path

import pytest

from tests.conformance.cluster import wait
from tests.conformance.jobs import FOREVER, NO_RESCHEDULE, block, claims, job, runs, update, volume


def test_a_volume_is_made_claimed_and_deleted_only_once_it_is_free(roost, one_node):
    report = roost.run(job("db", update(), volume("data", sticky=True)), exits=2).err
    assert '"data"' in report
    path = Path(
        roost.json("volume", "create", "data", "--node", "n1", "--mode", "0750")["HostPath"]
    )
    assert path.stat().st_mode & 0o777 == 0o750
    (user,) = runs(one_node, "db", 1)
    assert re.search(r"data +n1 +ready .* never +db.g.0.", roost("volume", "list").out)
    assert user["ID"][:8] in roost("volume", "status", "da").out

    assert "in use by db.g[0]" in roost("volume", "delete", "--force", "data", exits=1).err
    roost("job", "stop", "db")
    assert "claimed by db.g[0]" in roost("volume", "delete", "data", exits=1).err
    claims = roost("volume", "claim", "list", "--job", "db").out
    roost("volume", "claim", "delete", re.search(r"(\w+) +db.g.0. +data .* n1", claims)[1])
    assert "add --yes" in roost("volume", "delete", "dat", exits=1).err
    roost("volume", "delete", "data")
    wait(lambda: not path.exists(), "its folder to go")


def provisioning(release, *blocks):
    request = block('volume "own"', type="host", source="own", provision="per-slot")
    script = "echo $NOMAD_ALLOC_INDEX.$RELEASE >> $ROOST_VOLUME_own/diary; " + FOREVER
    return job("kv", update(), request, *blocks, count=2, script=script, release=release)


@pytest.mark.needs_nomad
def test_replicas_get_volumes_of_their_own_and_find_them_after_a_purge(roost, one_node):
    roost.run(provisioning(1))
    roost.run(provisioning(2))
    roost("job", "stop", "--purge", "--keep-claims", "kv")
    assert len(claims(one_node, "kv")) == 2
    roost.run(provisioning(3))

    for slot in (0, 1):
        diary = Path(roost.json("volume", "status", f"own[{slot}]")["Volume"]["HostPath"], "diary")
        assert diary.read_text().split() == [f"{slot}.{release}" for release in (1, 2, 3)]
    assert re.search(r"own.1. +n1 +ready .* never +kv.g.1.", roost("volume", "list").out)
    assert "own[1]" in one_node.nomad("volume", "status", "-type", "host")


@pytest.mark.needs_root("runc crun")
def test_a_task_that_is_not_root_can_write_to_its_new_volume(roost):
    request = block('volume "v"', type="host", source="results", provision="once")
    mount = block("volume_mount", volume="v", destination="/srv/v")
    script = "id -u > /srv/v/uid"
    roost.run(job("writer", request, type="batch", driver="exec", task=mount, script=script))
    written = Path(roost.json("volume", "status", "results")["Volume"]["HostPath"], "uid")
    assert int(wait(written.read_text, "the task to write")) != 0


def test_a_node_that_cannot_make_the_folder_says_why(terminal, cluster):
    cluster.add_nodes("n1")
    (cluster.nodes["n1"].home / "data/volumes").touch()
    roost = terminal.with_env(ROOST_ADDR=cluster.address, ROOST_TOKEN=cluster.token)

    cluster.submit(provisioning(1, NO_RESCHEDULE))

    wait(lambda: {a["ClientStatus"] for a in cluster.allocations("kv")} == {"failed"}, "failures")
    assert "Not a directory" in roost("why", "kv").out
    wait(lambda: not cluster.get("/v1/volumes?type=host"), "the volumes to be given up")
