"""Random jobs, and random edits to them, in Nomad's JSON form.

A task's FATE variable tells a simulated machine how it behaves: "sound", "crashes" soon after each
start, "broken", which cannot start at all, or "brief", which is batch work of a few seconds. The
image "missing" cannot be fetched.
"""

from collections.abc import Callable
from random import Random
from typing import Any

from roost.model.record import SECOND
from roost.model.stack import STACK_META
from roost.sim.scenario import BIND_PATHS, JOB_NAMES, NETWORK_NAMES, RACKS, VOLUME_NAMES

Document = dict[str, Any]
Shape = list[tuple[int, int]]  # For each group of a queued job, its CPU and its static port or 0.

_TYPES = ("service",) * 6 + ("system",) * 3 + ("batch", "batch", "sysbatch")
_STATIC_PORTS = (80, 80, 443, 20001)  # The last lies among the dynamic ones.
# By group, since a job cannot publish one twice. Among them are a dynamic one and a node's own.
_INGRESS_PORTS = {"a": (8080, 8080, 32001, 20002), "b": (8443,)}
_SERVICES = ("api", "cache", "queue", "store")
_PROJECT_FOLDER = "shop/data"
_SURVIVORS = ("best_score", "keep_original", "keep_replacement", "longest_running")


class Workload:
    def __init__(self, random: Random, features: tuple[str, ...]) -> None:
        self._random = random
        self._features = features
        self._releases = 0

    def job(self, name: str) -> Document:
        kind = "system" if self._uses("growth", 0.8) else self._random.choice(_TYPES)
        names = ("a", "b") if self._random.random() < 0.15 else ("a",)
        job = {
            "ID": name,
            "Meta": {STACK_META: "shop"} if self._uses("volumes", 0.4) else {},
            "Type": kind,
            "Priority": self._priority(),
            "Datacenters": ["dc1"] if self._uses("rules", 0.3) else ["*"],
            "NodePool": "all" if self._uses("rules", 0.3) else "default",
            "TaskGroups": [self._group(each, kind) | self._dependencies(name) for each in names],
        }
        return self._with_binds(job)

    def small_service(self, name: str) -> Document:
        """Its replicas fit one node together, unless its ports or rules keep them apart."""
        small = {"Count": 5, "Tasks": self._tasks({"CPU": 10, "MemoryMB": 10})}
        group = self._group("a", "service") | small
        if self._random.random() < 0.7:  # Each of these may keep a rebalance away.
            group |= {"Volumes": {}, "EphemeralDisk": None, "Disconnect": None, "Networks": []}
        return {"ID": name, "Type": "service", "Priority": self._priority(), "TaskGroups": [group]}

    def database(self, name: str) -> Document:
        """A small service that surely has volumes, so that there is something to move."""
        random, way = self._random, self._random.choice(("per-slot", "per-slot", "once"))
        request = {"Type": "host", "Provision": way, "AccessMode": "single-node-multi-writer"}
        names = ("tables", "log")[: random.choice((1, 1, 2))]
        tasks = self._tasks({"CPU": 50, "MemoryMB": 50})
        tasks = [each | {"Env": each["Env"] | {"FATE": "sound"}} for each in tasks]
        group = self._group("a", "service") | {
            "Count": random.choice((1, 2, 3)),
            "Tasks": tasks,
            "Volumes": {each: request | {"Name": each, "Source": f"db-{each}"} for each in names},
            "Networks": [],
            "Services": [],
        }
        job = {"ID": name, "Type": "service", "Priority": self._priority(), "TaskGroups": [group]}
        if way == "once" and len(names) == 1:  # As a stack that binds ./data.
            group |= {"Volumes": {}, "Tasks": [_binding(tasks[0], _PROJECT_FOLDER)]}
            job["Meta"] = {STACK_META: "shop"}
        return job

    def queued(self, name: str, shape: Shape) -> Document:
        """A batch job that takes turns with others of its shape."""
        groups = []
        for group, (cpu, port) in zip("ab", shape, strict=False):
            task = self._tasks({"CPU": cpu, "MemoryMB": 10})[0]
            task["Env"]["FATE"] = "brief"
            networks = [{"ReservedPorts": [{"Label": "q", "Value": port}]}] if port else []
            groups.append({"Name": group, "Tasks": [task], "Networks": networks})
        return {"ID": name, "Type": "batch", "TaskGroups": groups}

    def small_batch_job(self, name: str) -> Document:
        """It fits beside any queue."""
        return self.queued(name, [(10, 0)])

    def queue_shapes(self) -> list[Shape]:
        """Jobs that wait for room or a port stand in line. Those that want two ports do not."""
        room, port, two_ports = [(250, 0)], [(10, 81)], [(10, 81), (10, 82)]
        return self._random.choice(([room], [port], [two_ports], [two_ports], [room, port]))

    def edited(self, job: Document) -> Document:
        """Mostly a new release, and sometimes one other change with it or instead."""
        random, kind = self._random, job["Type"]
        groups = list(job["TaskGroups"])
        index = random.randrange(len(groups))
        group = groups[index]
        if random.random() < 0.75:
            group = group | {"Tasks": self._tasks(group["Tasks"][0]["Resources"])}
        edits: list[Callable[[], Document]] = [
            dict,
            dict,
            lambda: {"Tasks": self._tasks(self._resources())},
            lambda: {"Count": self._count(kind)},
            lambda: self._networking(group["Name"]),
            lambda: self._rules(kind),
            lambda: self._policies(kind),
            lambda: self._group(group["Name"], kind),
        ]
        groups[index] = group | random.choice(edits)()
        if self._uses("growth", 0.7):
            larger = {"CPU": random.choice((100, 300, 300, 400)), "MemoryMB": 100}
            groups[index] = group | {"Tasks": self._tasks(larger)}
        if random.random() < 0.06:
            groups = groups[:1] if len(groups) > 1 else [*groups, self._group("b", kind)]
        priority = self._priority() if random.random() < 0.15 else job["Priority"]
        return self._with_binds(job | {"TaskGroups": groups, "Priority": priority})

    def _with_binds(self, job: Document) -> Document:
        """A stack's groups each bind a path, which a new release seldom changes."""
        if not job.get("Meta"):
            return job
        groups = []
        for group in job["TaskGroups"]:
            main, *others = group["Tasks"]
            if not main["Config"].keys() & {"volumes", "mount"}:
                path = BIND_PATHS[self._random.random() < 0.2]
                is_of_project = "moves" in self._features and path == BIND_PATHS[0]
                main = _binding(main, _PROJECT_FOLDER if is_of_project else path)
            groups.append(group | {"Tasks": [main, *others]})
        return job | {"TaskGroups": groups}

    def _uses(self, feature: str, share: float) -> bool:
        return feature in self._features and self._random.random() < share

    def _seconds(self, *choices: int) -> int:
        return self._random.choice(choices) * SECOND

    def _priority(self) -> int:
        return self._random.choice((20, 50, 55, 80)) if self._uses("priorities", 1) else 50

    def _count(self, kind: str) -> int:
        return 1 if kind.startswith("sys") else self._random.choice((1, 2, 2, 3, 3, 4))

    def _group(self, name: str, kind: str) -> Document:
        return {
            "Name": name,
            "Count": self._count(kind),
            "Tasks": self._tasks(self._resources()),
            **self._networking(name),
            "Volumes": self._volumes(kind),
            "EphemeralDisk": {
                "SizeMB": 100,
                "Sticky": self._uses("volumes", 0.4),
                "Migrate": self._uses("moves", 0.3),
            },
            "ShutdownDelay": self._seconds(0, 0, 0, 3),
            **self._rules(kind),
            **self._policies(kind),
        }

    def _dependencies(self, job: str) -> Document:
        others = JOB_NAMES[: JOB_NAMES.index(job)]
        if not (others and self._uses("dependencies", 0.8)):
            return {}
        choose = self._random.choice
        condition = choose(("started", "started", "healthy", "healthy", "healthy", "completed"))
        wanted = {"Job": choose(others), "Condition": condition, "Required": choose((True, False))}
        return {"DependsOn": [wanted]}

    def _resources(self) -> Document:
        choose = self._random.choice
        if "growth" in self._features:
            return {"CPU": 100, "MemoryMB": 100}
        return {"CPU": choose((100, 200, 200, 300, 400)), "MemoryMB": choose((100, 100, 250))}

    def _tasks(self, resources: Document) -> list[Document]:
        self._releases += 1
        flawed = self._uses("flaws", 0.3)
        fate = self._random.choice(("crashes", "broken")) if flawed else "sound"
        task = {
            "Name": "main",
            "Driver": "raw_exec",
            "Config": {"command": "serve"},
            "Env": {"RELEASE": str(self._releases), "FATE": fate},
            "Resources": resources,
        }
        if self._uses("images", 0.8):
            image = "missing" if self._random.random() < 0.15 else f"app:{self._releases}"
            task |= {"Driver": "docker", "Config": {"image": image, "network_mode": "host"}}
        sidecar = task | {"Name": "side", "Resources": {"CPU": 10, "MemoryMB": 10}}
        return [task, sidecar] if self._random.random() < 0.06 else [task]

    def _networking(self, group: str) -> Document:
        random, ports = self._random, self._node_ports()
        if not self._uses("overlay", 0.85):
            return {"Networks": [ports] if ports else [], "Services": []}
        joined = random.choice((NETWORK_NAMES[:1],) * 3 + (NETWORK_NAMES, NETWORK_NAMES[::-1]))
        first, *others = ({"Mode": f"overlay/{each}"} for each in joined)
        if random.random() < 0.4:
            number = random.choice((0, random.choice(_INGRESS_PORTS[group])))
            kind = "ReservedPorts" if number else "DynamicPorts"
            port = {"Label": "http", "Value": number, "To": 8000, "HostNetwork": "ingress"}
            ports[kind] = [*ports.get(kind, ()), port]
        names = random.sample(_SERVICES, random.choice((0, 1, 1, 2)))
        return {"Networks": [first | ports, *others], "Services": [{"Name": n} for n in names]}

    def _node_ports(self) -> Document:
        network: Document = {}
        if self._uses("ports", 0.5):
            port = {"Label": "main", "Value": self._random.choice(_STATIC_PORTS)}
            network["ReservedPorts"] = [port]
        if self._uses("ports", 0.5):
            network["DynamicPorts"] = [{"Label": "admin"}, {"Label": "metrics"}]
        return network

    def _volumes(self, kind: str) -> Document:
        if not self._uses("volumes", 0.3 if kind.startswith("sys") else 0.75):
            return {}
        choose = self._random.choice
        mode = choose(("writer", "single-writer", "single-writer", "multi-writer", "reader-only"))
        request = {
            "Name": "store",
            "Type": "host",
            "Source": choose(VOLUME_NAMES),
            "AccessMode": f"single-node-{mode}",
            "ReadOnly": mode == "reader-only",
            "Sticky": not kind.startswith("sys") and self._random.random() < 0.7,
        }
        if self._random.random() < 0.5:
            request |= self._provision(kind)
        return {"store": request}

    def _provision(self, kind: str) -> Document:
        choose = self._random.choice
        way = "per-node" if kind.startswith("sys") else choose(("per-slot", "per-node", "once"))
        source = choose((*VOLUME_NAMES, "state", "state"))
        shared = {"AccessMode": "single-node-multi-writer"} if way == "once" else {}
        return {"Provision": way, "Source": source, "Sticky": False, **shared}

    def _rules(self, kind: str) -> Document:
        choose, rack = self._random.choice, "${meta.rack}"
        rules: Document = {"Constraints": [], "Affinities": [], "Spreads": []}
        if self._uses("rules", 0.5):
            rule = {"LTarget": rack, "Operand": choose(("=", "!=", "!=")), "RTarget": choose(RACKS)}
            rules["Constraints"].append(rule)
        if kind.startswith("sys"):
            return rules
        if self._uses("rules", 0.35):
            per_rack = {"LTarget": rack, "Operand": "distinct_property", "RTarget": "2"}
            per_host = {"Operand": "distinct_hosts", "RTarget": "true"}
            rules["Constraints"].append(choose((per_host, per_host, per_rack)))
        if self._uses("rules", 0.3):
            rules["Spreads"].append({"Attribute": rack, "Weight": 50})
        if self._uses("rules", 0.3):
            liking = {"LTarget": rack, "Operand": "=", "RTarget": choose(RACKS), "Weight": 100}
            rules["Affinities"].append(liking)
        return rules

    def _policies(self, kind: str) -> Document:
        choose = self._random.choice
        restart = {"Attempts": choose((0, 0, 1, 4)), "Delay": SECOND, "Interval": 600 * SECOND}
        policies = {"RestartPolicy": restart | {"Mode": "fail"}, "Disconnect": self._silence(kind)}
        if kind in ("service", "system"):
            policies["Update"] = self._update(kind)
        if kind in ("service", "batch"):
            policies["ReschedulePolicy"] = self._reschedule()
        if kind == "service":
            policies["Migrate"] = {"MaxParallel": choose((1, 1, 2)), **self._health()}
        return policies

    def _health(self) -> Document:
        return {
            "HealthCheck": "task_states",
            "MinHealthyTime": self._seconds(0, 2, 4),
            "HealthyDeadline": 15 * SECOND,
        }

    def _update(self, kind: str) -> Document:
        random, canaries = self._random, (25, 50, 100) if kind == "system" else (1, 1, 2, 3)
        canary = random.choice(canaries) if self._uses("canaries", 0.8) else 0
        limits = (1, 1, 1, 2, 2, 3) if canary else (0, 1, 1, 1, 2)
        return {
            "MaxParallel": 3 if self._uses("growth", 0.6) else random.choice(limits),
            "Canary": canary,
            "Order": "start-first" if self._uses("overlap", 0.8) else "stop-first",
            "AutoPromote": canary > 0 and random.random() < 0.5,
            "AutoRevert": random.random() < 0.4,
            "ProgressDeadline": self._seconds(20, 40, 120),
            **self._health(),
        }

    def _reschedule(self) -> Document:
        attempts = self._random.choice((None, None, None, 0, 1, 2))
        return {
            "Attempts": attempts or 0,
            "Unlimited": attempts is None,
            "Interval": 0 if attempts is None else 300 * SECOND,
            "Delay": self._seconds(5, 10),
            "DelayFunction": self._random.choice(("exponential", "fibonacci")),
            "MaxDelay": 60 * SECOND,
        }

    def _silence(self, kind: str) -> Document | None:
        if not self._uses("disconnect", 0.8):
            return None
        choose = self._random.choice
        if not kind.startswith("sys") and self._random.random() < 0.2:
            return {"StopOnClientAfter": self._seconds(10, 25)}
        return {
            "LostAfter": self._seconds(0, 10, 30, 300),
            "Replace": choose((None, True, False)),
            "Reconcile": choose(_SURVIVORS),
        }


def _binding(task: Document, path: str) -> Document:
    """The task, writing to a path of its node or of its project."""
    config = {"image": task["Config"].get("image", "app:0"), "network_mode": "host"}
    if path.startswith("/"):
        config["volumes"] = [f"{path}:/data"]
    else:
        mount = {"type": "project", "source": path, "target": "/data"}
        config["mount"] = [mount | {"project_options": {"storage": "sticky"}}]
    return task | {"Driver": "docker", "Config": config}
