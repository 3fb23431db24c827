import re
from pathlib import Path

import pytest

from tests.api.calls import refusal
from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.jobs import job, runs, update, volume

CREATE, REGISTER = "/v1/volume/host/create", "/v1/volume/host/register"


def register(cluster, name, folder):
    asked = {"Name": name, "NodeID": cluster.nodes["n1"].id, "HostPath": str(folder)}
    return cluster.put(REGISTER, {"Volume": asked})["Volume"]


def test_a_created_volume_is_a_folder_until_it_is_deleted(one_node):
    asked = {"Name": "made", "Parameters": {"mode": "0750"}, "RequestedCapacityMinBytes": 1}
    answer = one_node.put(CREATE, {"Volume": asked})
    assert answer["Warnings"].startswith("capacity_min is not enforced")
    made = answer["Volume"]
    folder = Path(made["HostPath"])
    assert (made["State"], folder.stat().st_mode & 0o777) == ("ready", 0o750)
    assert one_node.get(f"/v1/node/{made['NodeID']}")["HostVolumes"]["made"]["ID"] == made["ID"]
    found = one_node.put("/v1/search", {"Prefix": made["ID"][:8], "Context": "host_volumes"})
    assert found["Matches"] == {"host_volumes": [made["ID"]]}

    one_node.delete(f"/v1/volume/host/{made['ID']}")

    assert one_node.get(f"/v1/volumes?type=host&prefix={made['ID']}") == []
    assert refusal(one_node, "GET", f"/v1/volume/host/{made['ID']}", status=404)
    wait(lambda: not folder.exists(), "the folder to go")


def test_deleting_a_used_or_claimed_volume_names_the_holder(one_node, tmp_path):
    path = f"/v1/volume/host/{register(one_node, 'held', tmp_path)['ID']}"
    one_node.submit(job("db", update(), volume("held", sticky=True)))
    (user,) = runs(one_node, "db", 1)
    assert [each["ID"] for each in one_node.get(path)["Allocations"]] == [user["ID"]]
    assert "in use by db.g[0]" in refusal(one_node, "DELETE", f"{path}?force=true")

    jobs.stop(one_node, "db")
    assert "claimed by db.g[0]" in refusal(one_node, "DELETE", path)
    (claim,) = one_node.get("/v1/volumes/claims?job_id=db&task_group=g&volume_name=held")
    assert claim["NodeID"] == user["NodeID"]
    for other in ("job_id", "task_group", "volume_name", "namespace"):
        assert one_node.get(f"/v1/volumes/claims?{other}=other") == []

    one_node.delete(f"{path}?force=true")
    assert jobs.claims(one_node, "db") == []
    assert tmp_path.is_dir()


def test_the_list_is_narrowed_by_type_node_pool_and_namespace(one_node, tmp_path):
    listed = register(one_node, "listed", tmp_path)
    path = f"/v1/volumes?prefix={listed['ID']}&type="
    assert one_node.get(f"{path}host&node_id={listed['NodeID']}&node_pool=default") == [listed]
    for query in ("csi", "host&node_id=x", "host&node_pool=x", "host&namespace=x"):
        assert one_node.get(path + query) == []


def test_a_volume_on_a_purged_node_is_unavailable(cluster, tmp_path):
    node = cluster.add_node("n1")
    orphan = register(cluster, "orphan", tmp_path)
    node.kill()
    cluster.put(f"/v1/node/{node.id}/purge")
    assert cluster.get(f"/v1/volume/host/{orphan['ID']}")["State"] == "unavailable"


def test_a_folder_that_cannot_be_made_is_an_error_and_can_be_tried_again(cluster):
    obstacle = cluster.add_node("n1").home / "data" / "volumes"
    obstacle.touch()

    assert "Not a directory" in refusal(cluster, "PUT", CREATE, {"Volume": {"Name": "v"}})

    (failed,) = cluster.get("/v1/volumes?type=host")
    assert failed["State"] == "unavailable"
    obstacle.unlink()
    again = cluster.put(CREATE, {"Volume": {"Name": "v", "ID": failed["ID"]}})
    assert again["Volume"]["State"] == "ready"


@pytest.mark.needs_nomad
def test_nomad_creates_a_volume_and_waits_until_it_is_ready(one_node):
    spec = f'type = "host"\nname = "watched"\nplugin_id = "mkdir"\n{jobs.on("n1")}'
    one_node.nomad("volume", "create", "-", stdin=spec, timeout=30)
    assert re.search("watched .* ready", one_node.nomad("volume", "status", "-type", "host"))


def constraints(operator, value):
    return {"Constraints": [{"LTarget": "${node.class}", "Operand": operator, "RTarget": value}]}


@pytest.mark.parametrize(
    ("route", "fields", "message"),
    [
        (CREATE, {"Name": "../x"}, 'not "../x"'),
        (CREATE, {"Namespace": "prod"}, 'namespace "prod"'),
        (CREATE, {"PluginID": "lvm"}, 'plugin_id is "lvm"'),
        (CREATE, {"HostPath": "/srv"}, "host_path is for registering"),
        (CREATE, {"Parameters": {"mode": "rwx"}}, 'mode is "rwx"'),
        (CREATE, {"Parameters": {"uid": "-1"}}, 'uid is "-1"'),
        (CREATE, {"Parameters": {"mod": "0700"}}, 'did you mean "mode"?'),
        (CREATE, {"RequestedCapabilities": [{"AccessMode": "any"}]}, 'access_mode is "any"'),
        (
            CREATE,
            {"RequestedCapabilities": [{"AttachmentMode": "block-device"}]},
            "attachment_mode",
        ),
        (CREATE, constraints("regexp", "("), "constraint 1: value"),
        (CREATE, constraints("distinct_hosts", ""), "constraint 1: operator"),
        (CREATE, constraints("=", 5), "constraint 1: value"),
        (CREATE, constraints("=", "none"), "no ready node meets"),
        (REGISTER, {"HostPath": "/srv"}, "node_id is missing"),
        (REGISTER, {"NodeID": "n", "HostPath": "srv"}, "must be an absolute path"),
        (REGISTER, {"NodeID": "n", "HostPath": "/srv", "Parameters": {"uid": "1"}}, "parameters"),
    ],
)
def test_a_wrong_volume_is_refused_by_name(one_node, route, fields, message):
    assert message in refusal(one_node, "PUT", route, {"Volume": {"Name": "wrong"} | fields})
