import uuid

import pytest

from roost.state import codec
from tests.api.calls import ask, refusal
from tests.conformance.cluster import wait
from tests.conformance.everyday import cat, start, template
from tests.conformance.jobs import job
from tests.server.keys import stored_state

BOOTSTRAP = "/v1/acl/bootstrap"


def bearing(secret):
    return {"X-Nomad-Token": secret}


def data_dir(cluster):
    return next(cluster.server.home.rglob("journal.db")).parent


def may_read(path):
    rule = f'path "{path}" {{ capabilities = ["read"] }}'
    return f'namespace "default" {{\nvariables {{\n{rule}\n}}\n}}'


def test_a_client_token_sees_only_itself_and_its_own_policies(one_node):
    for name in ("mine", "other"):
        one_node.put(f"/v1/acl/policy/{name}", {"Rules": may_read(name)})
    token = one_node.put("/v1/acl/token", {"Type": "client", "Policies": ["mine"]})
    first, headers = one_node.get("/v1/acl/token/self"), bearing(token["SecretID"])
    listed = ask(one_node, "GET", "/v1/acl/policies", headers=headers).json
    assert [each["Name"] for each in listed] == ["mine"]
    for method, path, status in (
        ("GET", "policy/mine", 200),
        ("GET", f"token/{token['AccessorID']}", 200),
        ("GET", "policy/other", 403),
        ("GET", "policy/none", 403),
        ("GET", f"token/{first['AccessorID']}", 403),
        ("GET", "tokens", 403),
        ("PUT", "policy/mine", 403),
        ("PUT", f"token/{token['AccessorID']}", 403),
        ("PUT", "bootstrap", 400),
    ):
        assert ask(one_node, method, f"/v1/acl/{path}", headers=headers).status == status, path


def test_a_secret_is_shown_once_and_stored_nowhere(one_node, tmp_path):
    token = one_node.put("/v1/acl/token", {"Type": "management"})
    assert one_node.get(f"/v1/acl/token/{token['AccessorID']}")["SecretID"] == ""
    stored = codec.encode(stored_state(data_dir(one_node), tmp_path).snapshot())
    assert token["AccessorID"].encode() in stored
    assert token["SecretID"].encode() not in stored


@pytest.mark.parametrize(
    ("path", "body", "error"),
    [
        ("policy/p", {"Rules": '\nnode { polcy = "read" }'}, 'rules:2: no "polcy"'),
        ("policy/p", {"JobACL": {"Namespace": "default", "Job": "web"}}, 'not "Job"'),
        ("token", {"Type": "root"}, '"root"'),
        ("token", {"Type": "management", "SecretID": "mine"}, "SecretID"),
        ("token", {"Type": "management", "ExpirationTTL": "soon"}, "ExpirationTTL"),
        ("token", {"Type": "management", "ExpirationTTL": -1}, "negative"),
        ("token", {"Type": "management", "ExpirationTime": "1970-01-01T00:00:00Z"}, "future"),
        ("token", {"Type": "management", "ExpirationTime": "2100-01-01T00:00:00"}, "time zone"),
        ("token", {"Type": "client", "Roles": [{"Name": "none"}]}, 'no role "none"'),
    ],
)
def test_a_wrong_request_is_refused_by_name(one_node, path, body, error):
    assert error in refusal(one_node, "PUT", f"/v1/acl/{path}", body)


def test_a_tokens_life_cannot_be_lengthened(one_node):
    token = one_node.put("/v1/acl/token", {"Type": "management", "ExpirationTTL": "1h"})
    assert one_node.put("/v1/acl/token", token | {"Name": "renamed"})["Name"] == "renamed"
    assert "expiry" in refusal(one_node, "PUT", "/v1/acl/token", token | {"ExpirationTTL": "2h"})


def test_a_stranger_cannot_bootstrap_and_a_secret_in_the_data_folder_works_once(one_node):
    def bootstrap(secret):
        return ask(one_node, "PUT", BOOTSTRAP, {"BootstrapSecret": secret}, headers={})

    secret, file = str(uuid.uuid4()), data_dir(one_node) / "bootstrap-secret"
    file.write_text("")
    assert bootstrap("").status == 400
    file.write_text(secret + "\n")
    for wrong in ("", str(uuid.uuid4())):
        assert bootstrap(wrong).text.startswith("ACL bootstrap already done")
    accessor = bootstrap(secret).json["AccessorID"]
    assert ask(one_node, "DELETE", f"/v1/acl/token/{accessor}", None, bearing(secret)).status == 200
    assert bootstrap(secret).status == 400


def test_a_policy_attached_to_a_task_widens_what_its_templates_read_and_no_others(one_node):
    to = {"Namespace": "default", "JobID": "reader", "Group": "g", "Task": "main"}
    one_node.put("/v1/var/shared/db", {"Items": {"password": "swordfish"}})
    one_node.put("/v1/acl/policy/shared", {"Rules": may_read("shared/*"), "JobACL": to})
    reads = template('{{ with nomadVar "shared/db" }}{{ .password }}{{ end }}')
    allocation = start(one_node, "reader", job("reader", task=reads))
    assert cat(one_node, allocation, "main/local/rendered").strip() == "swordfish"
    stranger = start(one_node, "stranger", job("stranger"))
    for who, task in ((allocation, "sibling"), (stranger, "main")):
        headers = bearing(one_node.token) | {"X-Roost-Allocation": who["ID"], "X-Roost-Task": task}
        assert ask(one_node, "GET", "/v1/var/shared/db", headers=headers).status == 403


def test_variables_outlive_the_token_that_founded_the_cluster(cluster):
    cluster.put("/v1/var/kept", {"Items": {"a": "b"}})
    first, old = cluster.get("/v1/acl/token/self")["AccessorID"], cluster.token
    cluster.token = cluster.put("/v1/acl/token", {"Type": "management"})["SecretID"]
    cluster.delete(f"/v1/acl/token/{first}")
    cluster.server.kill()
    (data_dir(cluster) / "root-key").unlink()  # The first token still makes it again.
    cluster.server.start()
    assert wait(lambda: cluster.get("/v1/var/kept"), "the server")["Items"] == {"a": "b"}
    assert ask(cluster, "GET", "/v1/var/kept", headers=bearing(old)).status == 403


def test_no_value_of_a_field_is_a_fault(one_node):
    values = [True, -1, 2**64, "\0", "0001-01-01T00:00:00+01:00", [[]], [{"ID": 7}], {"a": None}]
    for path, sound, fields in (
        ("token", {"Type": "management"}, "AccessorID Roles ExpirationTime ExpirationTTL"),
        ("role", {"Name": "r"}, "ID Policies"),
        ("policy/p", {}, "Rules JobACL"),
        ("bootstrap", {}, "BootstrapSecret"),
    ):
        for body in (sound | {field: value} for field in fields.split() for value in values):
            assert ask(one_node, "PUT", f"/v1/acl/{path}", body).status in (400, 404), body
