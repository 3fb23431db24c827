"""Writing Compose files, deploying them, and looking inside their containers."""

import json

from tests.images import PATH, busybox_image

SERVE = "trap 'exit 0' TERM; echo $RELEASE > /tmp/index.html; httpd -f -p 80 -h /tmp & wait $!"


def box(release):
    """Serves its release on port 80, and ends at once when told to."""
    return busybox_image(Cmd=["sh", "-c", SERVE], Env=[PATH, f"RELEASE={release}"])


def service(release="1", *, script="", update=None, deploy=None, **keys):
    """`script` is run in place of the image's command."""
    command = {"command": ["sh", "-c", script.replace("$", "$$")]} if script else {}
    deploy = {"update_config": {"monitor": "100ms"} | (update or {})} | (deploy or {})
    return {"image": f"${{REGISTRY}}/box:{release}", "deploy": deploy} | command | keys


def one_shot(script, **keys):
    return service(script=script, deploy={"restart_policy": {"condition": "none"}}, **keys)


def awaiting(name, condition):
    return {name: {"condition": f"service_{condition}"}}


class Stack:
    def __init__(self, name, roost, cluster):
        self.name, self.roost, self.cluster = name, roost, cluster

    def write(self, services, **sections):
        text = json.dumps({"name": self.name, "services": services} | sections, indent=1)
        (self.roost.home / "compose.yaml").write_text(text)

    def deploy(self, *flags, exits=0):
        return self.roost("stack", "deploy", *flags, exits=exits)

    def changes(self, *flags, exits=0):
        """Deploys, and returns what became of each service."""
        printed = json.loads(self.deploy("--json", *flags, exits=exits).out)
        return {each["Name"]: each["Change"] for each in printed["Services"]}

    def job(self, service):
        return f"{self.name}_{service}"

    def jobs(self):
        return {each["ID"] for each in self.cluster.get(f"/v1/jobs?prefix={self.name}_")}

    def running(self, service):
        """By slot."""
        return sorted(self.cluster.running(self.job(service)), key=lambda each: each["Name"])

    def ids(self, service):
        return [each["ID"] for each in self.running(service)]

    def run(self, service, script):
        """What the script prints in each replica."""
        command = ("alloc", "exec", "--no-stdin")
        return [self.roost(*command, id, "sh", "-c", script).out for id in self.ids(service)]

    def files(self):
        """The paths of the versions of its configs and secrets."""
        listed = self.cluster.get(f"/v1/vars?prefix=roost/files/{self.name}_")
        return {each["Path"] for each in listed}

    def networks(self):
        names = (each["Name"] for each in self.cluster.get("/v1/networks"))
        return {name for name in names if name.startswith(f"{self.name}_")}

    def volumes(self):
        names = (each["Name"] for each in self.cluster.get("/v1/volumes?type=host") or ())
        return {name for name in names if name.startswith(f"{self.name}_")}
