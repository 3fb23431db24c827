"""A small cluster for templates to look at."""

from random import SystemRandom

from roost.formats.templates import Missing, Query, parse, render


def variable(path, **items):
    indexes = {"CreateIndex": 1, "ModifyIndex": 2, "CreateTime": 0, "ModifyTime": 0}
    return {"Namespace": "default", "Path": path, "Items": items, **indexes}


def instance(number, healthy=True, tags=()):
    return {
        "ID": f"id-{number}",
        "ServiceName": "db",
        "NodeID": f"node-{number}",
        "NodeName": f"n{number}",
        "Datacenter": "dc1",
        "JobID": "db",
        "AllocID": f"allocation-{number}",
        "Address": f"192.0.2.{number}",
        "Port": 5000 + number,
        "Tags": list(tags),
        "Meta": {"zone": "east"},
        "Healthy": healthy,
    }


WEB = variable("nomad/jobs/web", a="1", b="x y", empty="")
GROUP = variable("nomad/jobs/web/g", **{"a": "2", "pool/size": "3", "pool/deep/x": "4"})
ANSWERS = {
    Query("var", "nomad/jobs/web"): WEB,
    Query("var", "nomad/jobs/web/g"): GROUP,
    Query("vars", "nomad/jobs"): [WEB],
    Query("service", "db"): [instance(2, False), instance(1, tags=["primary"]), instance(3)],
    Query("services"): [{"Services": [{"ServiceName": "db", "Tags": ["primary"]}]}],
}


class Cluster:
    namespace = "default"
    own_paths = ("nomad/jobs/web/g/main", "nomad/jobs/web/g", "nomad/jobs/web", "nomad/jobs")

    def __init__(self, answers):
        self.ask = answers.get

    def env(self, name):
        return {"node.unique.name": "n1", "attr.kernel.name": "linux"}.get(name)

    def read_file(self, path):
        raise Missing(path)

    def randomness(self):
        return SystemRandom()

    def now_ns(self):
        return 86_400_250_000_000


def rendered(text, strict=False, answers=ANSWERS):
    return render(parse(text), Cluster(answers), strict)
