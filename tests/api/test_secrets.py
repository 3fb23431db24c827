"""A token that only reads gets no password and no other namespace's names, on any route.

The sweeps take their routes from the application, so a new one is tried as soon as it exists.
"""

import base64
import json
import re
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import quote

import msgspec
import pytest

from roost.model.job import Job
from roost.model.job.schema import Shape, settings
from roost.model.job.secrets import MASK, masked, secrets_of
from tests.api.access.test_needs import GUARDED
from tests.api.calls import ask, document
from tests.api.tenants import EVENT_STREAM, rule, token
from tests.conformance.cluster import free_port, wait

READER = """
namespace "%s" { policy = "read" }
node { policy = "read" }
node_pool "*" { policy = "read" }
agent { policy = "read" }
operator { policy = "read" }
"""
PASSWORD = re.compile(r"hunter2\w*|aHVudGVyM")  # The second is the first in base64.
QUERIES = ("", "&diffs=true&meta=true&resources=true&related=true&all=true", "&diff_version=0")
NEVER_AGAIN = {"RestartPolicy": {"Attempts": 0, "Mode": "fail"}}


def vault(release):
    """One task runs. The others fail with messages that quote their settings."""
    check = {"Type": "script", "Command": "/bin/sh", "Args": ["-c", "echo $PW; : hunter2check"]}
    main = {
        "Config": {"command": "/bin/sh", "args": ["-c", "exec sleep 600", "--pw=hunter2arg"]},
        "Env": {"PW": f"hunter2env{release}"},
        "Meta": {"pw": "hunter2task"},
        "Templates": [{"EmbeddedTmpl": "pw = hunter2template", "DestPath": "local/conf"}],
        "Actions": [{"Name": "dump", "Command": "/bin/echo", "Args": ["hunter2action"]}],
        "Services": [{"Name": "vault", "Checks": [check | {"Interval": 10**9, "Timeout": 10**9}]}],
    }
    job = document("vault", task=main, Meta={"pw": "hunter2job"})
    artifact = {
        "GetterSource": f"http://hunter2user:hunter2pw@127.0.0.1:{free_port()}/hunter2path?hunter2",
        "GetterHeaders": {"Authorization": "hunter2header"},
    }
    for name, task in {
        "fetch": {"Artifacts": [artifact]},
        "start": {"Config": {"command": "/hunter2command"}},
    }.items():
        (group,) = document("", task=task | NEVER_AGAIN)["Job"]["TaskGroups"]
        job["Job"]["TaskGroups"].append(group | {"Name": name})
    source = {"Source": "# hunter2source", "VariableFlags": {"pw": "hunter2var"}}
    return job | {"Submission": source | {"Variables": 'pw = "hunter2file"', "Format": "hcl2"}}


@pytest.fixture(scope="module")
def scene(one_node):
    one_node.put("/v1/jobs", vault(1))
    one_node.put("/v1/jobs", vault(2))
    parameters = {"MetaOptional": ["pw"]}
    one_node.put("/v1/jobs", document("mail", Type="batch", ParameterizedJob=parameters))
    errand = {"Meta": {"pw": "hunter2meta"}, "Payload": base64.b64encode(b"hunter2load").decode()}
    child = one_node.put("/v1/job/mail/dispatch", errand)["DispatchedJobID"]

    def quoted_in_events():
        found = PASSWORD.findall(json.dumps(one_node.get("/v1/job/vault/allocations")))
        return {"hunter2command", "hunter2path"} <= set(found)

    wait(quoted_in_events, "tasks to fail")
    return SimpleNamespace(cluster=one_node, jobs=["vault", child])


def answers(holder, jobs, namespace="default"):
    """The text of each route, for each row that its path could name."""
    cluster, there = holder.cluster, f"?namespace={namespace}"
    ids = {
        kind: [each["ID"] for each in cluster.get(f"/v1/{kind}s{there}")]
        for kind in ("allocation", "evaluation", "deployment", "node")
    }
    bodies = {"/v1/what-if": {"Lose": ids["node"]}, "/v1/rebalance": {"DryRun": True}}
    for method, path in GUARDED:
        if method == "DELETE" or path == EVENT_STREAM:
            continue
        kind = next((each for each in ids if f"/{each}/" in path), "allocation")
        rows = jobs if "{job}" in path else ids[kind] if "{id}" in path else ["vault"]
        for row in ["default"] if "/pool/" in path else rows:
            target = re.sub(r"{\w+}", quote(row, safe=""), path)
            for space in (namespace, "*"):
                for more in QUERIES if method == "GET" else ("",):
                    query = f"?namespace={space}&type=host&job={jobs[0]}{more}"
                    body = bodies.get(path, {}) if method == "PUT" else None
                    yield target + query, holder(method, target + query, body).text
    yield EVENT_STREAM, events_so_far(holder, namespace)


def events_so_far(holder, namespace):
    last = document(name := f"last-{holder.accessor}", count=0, Namespace=namespace)
    holder.cluster.put("/v1/jobs", last)
    with closing(holder.begin(f"{EVENT_STREAM}?index=1&namespace=*")) as connection:
        lines, text = connection.getresponse(), ""
        while name not in text:
            text += lines.readline().decode()
    return text


def test_no_route_gives_a_reader_a_password(scene):
    reader = token(scene.cluster, READER % "*")
    seen = dict(answers(reader, scene.jobs))
    assert {route: found for route, text in seen.items() if (found := PASSWORD.findall(text))} == {}
    for part in ("/job/vault?", "/versions?", "/allocation/", "/actions?", "/why?", EVENT_STREAM):
        assert any(part in route and MASK in text for route, text in seen.items()), part


@pytest.mark.parametrize(
    ("path", "expression"),
    [
        ("/v1/jobs", 'Meta.pw matches "^hunter"'),
        ("/v1/allocations", 'Job.Meta.pw == "hunter2job"'),
        (
            "/v1/allocations",
            'any TaskStates.main.Events as each { each.Message contains "hunter2command" }',
        ),
    ],
)
def test_a_filter_confirms_no_guess(scene, path, expression):
    asking = f"{path}?filter={quote(expression)}"
    assert scene.cluster.get(asking)
    assert token(scene.cluster, READER % "default").get(asking) == []


def test_a_reader_still_gets_names_images_and_the_catalogue(scene):
    task = {"Driver": "docker", "Config": {"image": "web:1", "auth": {"password": "hunter2"}}}
    task |= {"Services": [{"Name": "web", "Tags": ["traefik.enable=true"]}]}
    scene.cluster.put("/v1/jobs", document("web", count=0, task=task))
    shown = token(scene.cluster, READER % "default").get("/v1/job/web")["TaskGroups"][0]["Tasks"][0]
    assert shown["Config"] == {"image": "web:1", "auth": {"password": MASK}}
    assert shown["Services"][0]["Tags"] == ["traefik.enable=true"]


def test_only_a_token_that_may_submit_this_job_sees_its_passwords(scene):
    def sees(rules):
        holder = token(scene.cluster, rules)
        texts = (holder("GET", f"/v1/job/vault{part}").text for part in ("", "/submission"))
        return [bool(PASSWORD.search(each)) for each in texts]

    writer = rule("default", "read-job", "submit-job")
    assert sees(writer) == [True, True]
    assert sees(writer + 'node_pool "default" { policy = "deny" }') == [False, False]
    assert sees(rule("default", "read-job", "scale-job") + rule("*", "submit-job")) == [False] * 2


def test_a_plan_shows_no_old_password_to_a_token_that_may_only_plan(scene):
    planner = token(scene.cluster, rule("default", "plan-job"))
    answer = planner("PUT", "/v1/job/vault/plan", document("vault") | {"Diff": True})
    assert MASK in answer.text
    assert not PASSWORD.search(answer.text)


def test_a_job_that_carries_the_mask_back_is_refused(scene):
    copy = token(scene.cluster, READER % "default").get("/v1/job/vault")
    for path in ("/v1/jobs", "/v1/job/vault/plan"):
        answer = ask(scene.cluster, "PUT", path, {"Job": copy})
        assert (answer.status, "may not submit it" in answer.text) == (400, True), answer.text


def test_no_route_names_what_another_namespace_has(scene):
    cluster, port = scene.cluster, free_port()
    for space in ("bank", "shop"):
        cluster.put("/v1/namespace", {"Name": space})
        asked = {"Name": f"{space}thing", "NodeID": cluster.nodes["n1"].id}
        cluster.put(f"/v1/volume/host/create?namespace={space}", {"Volume": asked})
        job = document(f"{space}thing", Namespace=space)
        network = {"ReservedPorts": [{"Label": "http", "Value": port}]}
        job["Job"]["TaskGroups"][0]["Networks"] = [network]
        cluster.put("/v1/jobs", job)

    seen = dict(answers(token(cluster, READER % "shop"), ["shopthing"], "shop"))

    assert [route for route, text in seen.items() if "bankthing" in text] == []
    assert any("held by a job of another namespace" in text for text in seen.values())
    assert "bankthing" in cluster.get(f"/v1/node/{cluster.nodes['n1'].id}")["HostVolumes"]


def filled(kind, path=""):
    """A block in which each text is the path of its own setting."""
    values = {}
    for each in settings(kind):
        where = f"{path}.{each.field}"
        if each.block:
            value = filled(each.block, where)
        elif each.item in (str, object, list):
            value = (where,) if each.item is list else where
        else:
            continue
        values[each.field] = {Shape.ONE: value, Shape.LIST: (value,)}.get(each.shape, {"k": value})
    return kind(**values)


def test_every_setting_that_could_hold_a_password_is_masked():
    job = filled(Job)
    shown = re.findall(r'"(\.[\w.]+)"', msgspec.json.encode(masked(job)).decode())
    risky = re.compile(r"\.(env|config|args|command|meta|headers?|body|data|payload|options)$")
    assert {each.split(".")[-2] for each in shown if risky.search(each)} == {
        "services",  # Their meta is published.
        "parameterized",  # Whether a payload is required.
        "dns",  # The resolver's options.
    }
    assert not set(secrets_of(job)) & set(shown)
