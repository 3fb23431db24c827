"""Tokens with given rights, and namespaces that hold one of everything."""

import uuid
from contextlib import closing
from types import SimpleNamespace

from roost.api.views.audience import Audience
from roost.model.acl import EVERYTHING
from tests.api.calls import Answer, document, receive, send
from tests.conformance.cluster import wait

EVENT_STREAM = "/v1/event/stream"


def administrator(state):
    """The audience for a view that a test makes itself."""
    return Audience(state, EVERYTHING, lambda _: True)


def set_policy(cluster, name, rules, **more):
    cluster.put(f"/v1/acl/policy/{name}", {"Name": name, "Rules": rules, **more})


def rule(namespace, *capabilities, inside=""):
    listed = ", ".join(f'"{each}"' for each in capabilities)
    return f'namespace "{namespace}" {{\n capabilities = [{listed}]\n {inside}\n}}\n'


def paths(pattern, *capabilities):
    listed = ", ".join(f'"{each}"' for each in capabilities)
    return f'variables {{\n path "{pattern}" {{ capabilities = [{listed}] }}\n}}'


class Holder:
    """Calls with one secret."""

    def __init__(self, cluster, secret, **headers):
        self.cluster, self.secret = cluster, secret
        self.headers = ({"X-Nomad-Token": secret} if secret else {}) | headers

    def __call__(self, method, path, body=None):
        with closing(send(self.cluster, method, path, body, self.headers)) as connection:
            response = connection.getresponse()
            is_endless = path.startswith(EVENT_STREAM) and response.status == 200
            text = "" if is_endless else response.read().decode(errors="replace")
            return Answer(response.status, response.headers, text)

    def begin(self, path):
        return send(self.cluster, "GET", path, headers=self.headers)

    def get(self, path):
        answer = receive(self.begin(path))
        assert answer.status == 200, answer.text
        return answer.json

    def speaking_for(self, allocation_id):
        return Holder(self.cluster, self.secret, **{"X-Roost-Allocation": allocation_id})


def token(cluster, rules, **more):
    """Without rules, its one policy does not exist."""
    policy = uuid.uuid4().hex
    if rules:
        set_policy(cluster, policy, rules)
    made = cluster.put("/v1/acl/token", {"Type": "client", "Policies": [policy], **more})
    holder = Holder(cluster, made["SecretID"])
    holder.policy, holder.accessor = policy, made["AccessorID"]
    return holder


def credential(cluster, node_id):
    return Holder(cluster, cluster.put("/internal/join", {"NodeID": node_id})["Credential"])


def furnish(cluster, namespace):
    """Every name in it has the word `{namespace}thing`."""
    name, there = f"{namespace}thing", f"?namespace={namespace}"
    node = cluster.nodes["n1"].id
    cluster.put("/v1/namespace", {"Name": namespace})
    cluster.put(f"/v1/var/{name}{there}", {"Items": {"key": f"{name}-secret"}})
    asked = {"Name": name, "NodeID": node, "HostPath": str(cluster.root)}
    volume = cluster.put(f"/v1/volume/host/register{there}", {"Volume": asked})["Volume"]
    job = document(name, Namespace=namespace)
    group = job["Job"]["TaskGroups"][0]
    group["Services"] = [{"Name": name, "Provider": "nomad"}]
    group["Volumes"] = {"data": {"Type": "host", "Source": name, "Sticky": True}}
    group["EphemeralDisk"] = {"Sticky": True}
    cluster.put("/v1/jobs", job)
    (instance,) = wait(lambda: cluster.get(f"/v1/service/{name}{there}"), "the job to run")
    allocation = cluster.get(f"/v1/allocation/{instance['AllocID']}")
    (claim,) = wait(lambda: cluster.get(f"/v1/volumes/claims{there}"), "the claim")
    wait(lambda: cluster.get(f"/v1/volumes/disks{there}"), "the sticky disk")
    ids = {
        "allocation": allocation["ID"],
        "evaluation": allocation["EvalID"],
        "deployment": allocation["DeploymentID"],
        "volume": volume["ID"],
        "volumes": claim["ID"],
    }
    return SimpleNamespace(namespace=namespace, name=name, there=there, node=node, ids=ids)
