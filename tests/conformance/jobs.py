"""Build job files, and read back what became of them."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tests.conformance.cluster import Cluster, holds, wait

Json = dict[str, Any]

FOREVER = "exec /bin/sleep 600"
CRASH = "exit 1"


def block(header: str, *children: str, **attributes: object) -> str:
    """An HCL block, such as block("reschedule", attempts=0, unlimited=False)."""
    lines = [f"{key} = {json.dumps(value)}" for key, value in attributes.items()]
    return "\n".join([header + " {", *lines, *children, "}"])


def group(
    name: str,
    *blocks: str,
    count: int = 1,
    script: str = FOREVER,
    release: int = 1,
    cpu: int = 20,
    memory: int = 32,
    task: str = "",
    kill_timeout: str = "1s",
    driver: str = "raw_exec",
) -> str:
    """A group of one shell task, which sees its node's name as $NODE.

    Changing `release` ($RELEASE) is a destructive update. `task` is added to the task's block.
    """
    main = block(
        'task "main"',
        block("config", command="/bin/sh", args=["-c", script]),
        block("env", RELEASE=str(release), NODE="${node.unique.name}"),
        block("resources", cpu=cpu, memory=memory),
        task,
        driver=driver,
        kill_timeout=kill_timeout,
    )
    return block(f'group "{name}"', *blocks, main, count=count)


def job(
    name: str,
    *blocks: str,
    type: str = "service",
    priority: int = 50,
    datacenters: tuple[str, ...] = ("*",),
    **options: Any,
) -> str:
    """A job with the one group "g"; `blocks` and `options` are that group's."""
    only = group("g", *blocks, **options)
    return block(f'job "{name}"', only, type=type, priority=priority, datacenters=datacenters)


def constraint(attribute: str, operator: str, value: str = "") -> str:
    return block("constraint", attribute=attribute, operator=operator, value=value)


def on(*nodes: str) -> str:
    return constraint("${node.unique.name}", "regexp", f"^({'|'.join(nodes)})$")


def prefer(*nodes: str, weight: int = 100) -> str:
    match = {"operator": "regexp", "value": f"^({'|'.join(nodes)})$"}
    return block("affinity", attribute="${node.unique.name}", weight=weight, **match)


def volume(source: str, sticky: bool = False) -> str:
    return block(f'volume "{source}"', type="host", source=source, sticky=sticky)


def crash_on(flag: Path) -> str:
    """A script that runs until the file `flag` appears, removes it, and fails."""
    return f"until rm {flag} 2>/dev/null; do sleep 0.2; done; exit 1"


def static_port(number: int) -> str:
    return block("network", block('port "main"', static=number))


def update(**attributes: object) -> str:
    defaults = {"health_check": "task_states", "min_healthy_time": "500ms"}
    return block("update", **defaults | attributes)


ONE_PER_NODE = block("constraint", operator="distinct_hosts", value="true")
NO_RESTART = block("restart", attempts=0, mode="fail")
NO_RESCHEDULE = block("reschedule", attempts=0, unlimited=False)
RESCHEDULE = block("reschedule", delay="5s", delay_function="constant", unlimited=True)


def ids(allocations: list[Json]) -> set[str]:
    return {a["ID"] for a in allocations}


def index(allocation: Json) -> int:
    return int(allocation["Name"].rpartition("[")[2].rstrip("]"))


def nodes(allocations: list[Json]) -> list[str]:
    return sorted(a["NodeName"] for a in allocations)


def live(cluster: Cluster, name: str, **match: object) -> list[Json]:
    """The allocations that are meant to run and have not ended, started or not."""
    wanted = cluster.allocations(name, DesiredStatus="run", **match)
    return [a for a in wanted if a["ClientStatus"] in ("pending", "running")]


def runs(
    cluster: Cluster, name: str, count: int, timeout: float = 45, **match: object
) -> list[Json]:
    """Wait until exactly `count` matching allocations run and none is starting; return them."""
    found: list[Json] = []

    def settled() -> bool:
        found[:] = live(cluster, name, **match)
        return [a["ClientStatus"] for a in found] == ["running"] * count

    try:
        wait(settled, f"{count} of {name} to run {match or ''}", timeout)
    except AssertionError as error:
        raise AssertionError(f"{error}\n{describe(cluster, name)}") from None
    return sorted(found, key=index)


def describe(cluster: Cluster, name: str) -> str:
    fields = ("Name", "NodeName", "JobVersion", "DesiredStatus", "ClientStatus")
    rows = sorted(cluster.allocations(name), key=lambda a: a["CreateIndex"])
    return "\n".join(" ".join(str(a[field]) for field in fields) for a in rows)


def status(cluster: Cluster, allocation: Json) -> str:
    return cluster.get(f"/v1/allocation/{allocation['ID']}")["ClientStatus"]


def becomes(cluster: Cluster, allocation: Json, wanted: str) -> None:
    what = f"{allocation['Name']} on {allocation['NodeName']} to be {wanted}"
    wait(lambda: status(cluster, allocation) == wanted, what)


def blocked(cluster: Cluster, name: str) -> None:
    """Wait until the scheduler has found no room for some of the job."""
    path = f"/v1/job/{name}/evaluations"
    wait(lambda: any(e["Status"] == "blocked" for e in cluster.get(path)), f"{name} to be blocked")


def stays(cluster: Cluster, name: str, allocations: list[Json], seconds: float = 2) -> None:
    """Fail unless these allocations, and no others, are the job's live ones for `seconds`."""
    try:
        holds(lambda: ids(live(cluster, name)) == ids(allocations), f"{name} is as it was", seconds)
    except AssertionError as error:
        raise AssertionError(f"{error}\n{describe(cluster, name)}") from None


def healthy(allocation: Json) -> bool:
    return bool((allocation.get("DeploymentStatus") or {}).get("Healthy"))


def deployments(cluster: Cluster, name: str, version: int) -> list[Json]:
    return [d for d in cluster.get(f"/v1/job/{name}/deployments") if d["JobVersion"] == version]


def deployment(
    cluster: Cluster,
    name: str,
    version: int,
    status: str = "successful",
    timeout: float = 60,
    meanwhile: Callable[[], None] = lambda: None,
    **counts: int,
) -> Json:
    """Wait for a version's deployment to have `status`, and its group "g" to have `counts`."""
    found: list[Json] = []

    def reached() -> Json | None:
        meanwhile()
        found[:] = deployments(cluster, name, version)
        for each in found:
            state = each["TaskGroups"].get("g") or {}
            if each["Status"] == status and counts.items() <= state.items():
                return each
        return None

    try:
        return wait(reached, f"version {version} of {name} to be {status} {counts or ''}", timeout)
    except AssertionError as error:
        seen = [(d["Status"], d["TaskGroups"]) for d in found]
        raise AssertionError(f"{error}\n{seen}\n{describe(cluster, name)}") from None


def serving(allocations: list[Json], version: int) -> list[Json]:
    """During a rollout of `version`: the old allocations left running and the healthy new ones."""
    up = [a for a in allocations if (a["DesiredStatus"], a["ClientStatus"]) == ("run", "running")]
    return [a for a in up if a["JobVersion"] < version or healthy(a)]


def canaries(cluster: Cluster, name: str, version: int, count: int) -> tuple[Json, list[Json]]:
    """Wait for `count` healthy canaries; return the deployment and the canaries."""
    found = deployment(cluster, name, version, "running", HealthyAllocs=count)
    return found, runs(cluster, name, count, JobVersion=version)


def promote(cluster: Cluster, deployment: Json) -> None:
    body = {"DeploymentID": deployment["ID"], "All": True}
    cluster.put(f"/v1/deployment/promote/{deployment['ID']}", body)


def scale(cluster: Cluster, name: str, count: int) -> None:
    cluster.put(f"/v1/job/{name}/scale", {"Count": count, "Target": {"Group": "g"}})


def stop(cluster: Cluster, name: str) -> None:
    """Stop the job, without purging it, and wait for its tasks to end."""
    cluster.delete(f"/v1/job/{name}")

    def ended() -> bool:
        return not any(
            a["ClientStatus"] in ("pending", "running") for a in cluster.allocations(name)
        )

    wait(ended, f"the tasks of {name} to end")


def drain(cluster: Cluster, node: str, deadline: float = 60, **spec: object) -> None:
    body = {"DrainSpec": {"Deadline": int(deadline * 1e9), **spec}}
    cluster.put(f"/v1/node/{cluster.nodes[node].id}/drain", body)


def node_is(cluster: Cluster, node: str, **match: object) -> None:
    """Wait until the node's fields equal `match`, such as Status="down"."""
    path = f"/v1/node/{cluster.nodes[node].id}"
    wait(lambda: match.items() <= cluster.get(path).items(), f"{node} to be {match}")


def set_eligible(cluster: Cluster, node: str, eligible: bool) -> None:
    body = {"Eligibility": "eligible" if eligible else "ineligible"}
    cluster.put(f"/v1/node/{cluster.nodes[node].id}/eligibility", body)


def allow_preemption(cluster: Cluster) -> None:
    """Let service jobs evict those of lower priority, which by default only system jobs may."""
    path = "/v1/operator/scheduler/configuration"
    config = cluster.get(path)["SchedulerConfig"]
    config["PreemptionConfig"]["ServiceSchedulerEnabled"] = True
    cluster.put(path, config)


def create_volumes(cluster: Cluster, **where: list[str]) -> dict[str, dict[str, Json]]:
    """Create host volumes, such as data=["n1", "n2"]; return them, ready, by name and node."""
    capability = block(
        "capability", access_mode="single-node-writer", attachment_mode="file-system"
    )
    for name, names in where.items():
        for node in names:
            spec = f"""
                type      = "host"
                name      = "{name}"
                plugin_id = "mkdir"
                node_id   = "{cluster.nodes[node].id}"
                {capability}
            """
            cluster.nomad("volume", "create", "-detach", "-", stdin=spec)

    def ready(name: str, node: str) -> Json | None:
        wanted = {"Name": name, "NodeID": cluster.nodes[node].id, "State": "ready"}
        found = [v for v in cluster.get("/v1/volumes?type=host") if wanted.items() <= v.items()]
        return cluster.get(f"/v1/volume/host/{found[0]['ID']}") if found else None

    return {
        name: {node: wait(partial(ready, name, node), f"{name} on {node}") for node in names}
        for name, names in where.items()
    }


def diary(volumes: dict[str, Json], name: str) -> str:
    """Shell that adds the allocation's ID to the file `name` in this node's one of `volumes`.

    It writes to the volume's HostPath, because raw_exec tasks cannot mount volumes.
    """
    cases = " ".join(f"{node}) cd {each['HostPath']};;" for node, each in volumes.items())
    return f"case $NODE in {cases} esac; echo $NOMAD_ALLOC_ID >> {name}; "


def diary_reads(volume: Json, name: str, *allocations: Json) -> None:
    """Wait until these allocations, in this order, are the ones that wrote to the diary."""
    path, wanted = Path(volume["HostPath"], name), [a["ID"] for a in allocations]
    wait(lambda: path.read_text().split() == wanted, f"{path} to read {wanted}", 15)


def replacement(cluster: Cluster, allocation: Json) -> Json:
    """Wait for a later allocation of the same name to run, and return it."""

    def later() -> list[Json]:
        found = cluster.running(allocation["JobID"], Name=allocation["Name"])
        return [a for a in found if a["CreateIndex"] > allocation["CreateIndex"]]

    try:
        return wait(later, f"{allocation['Name']} to be replaced")[0]
    except AssertionError as error:
        raise AssertionError(f"{error}\n{describe(cluster, allocation['JobID'])}") from None


def claims(cluster: Cluster, name: str) -> list[Json]:
    return cluster.get(f"/v1/volumes/claims?job_id={name}") or []


def reset(cluster: Cluster) -> None:
    """Ready a shared cluster for the next test: no jobs, no tasks, every node eligible."""
    names = [each["ID"] for each in cluster.get("/v1/jobs")]
    for name in names:
        stop(cluster, name)  # a purge alone would not tell us when the tasks have ended
    for name in names:
        cluster.delete(f"/v1/job/{name}?purge=true")
    for node in cluster.nodes.values():
        path = f"/v1/node/{node.id}"
        if cluster.get(path)["SchedulingEligibility"] != "eligible":
            cluster.put(f"{path}/drain", {"DrainSpec": None, "MarkEligible": True})
