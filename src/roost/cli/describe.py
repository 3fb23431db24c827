"""The API's objects, in the words that several commands use."""

import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from roost.cli.output import Json, ago, short
from roost.model.hints import suggested
from roost.model.problem import counted, quoted
from roost.model.units import SECOND

if TYPE_CHECKING:
    from roost.model.job import Job


def is_active(allocation: Json) -> bool:
    """Whether its tasks run or are about to, whatever the server wants of it."""
    return allocation["ClientStatus"] in ("pending", "running")


def holds_resources(allocation: Json) -> bool:
    return is_active(allocation) or allocation["ClientStatus"] == "unknown"


def health(allocation: Json) -> str:
    """What its deployment found: "healthy", "unhealthy", or "" while that is undecided."""
    healthy = (allocation.get("DeploymentStatus") or {}).get("Healthy")
    return "" if healthy is None else "healthy" if healthy else "unhealthy"


def has_relapsed(allocation: Json) -> bool:
    """Its deployment found it healthy, which is never taken back, but it is not so now."""
    is_up = allocation["ClientStatus"] == "running" and allocation["DesiredStatus"] == "run"
    return is_up and health(allocation) == "healthy" and allocation.get("Passing") is False


def health_text(allocation: Json) -> str:
    """Its health now, and whether it is a canary."""
    is_canary = (allocation.get("DeploymentStatus") or {}).get("Canary")
    now = "unhealthy" if has_relapsed(allocation) else health(allocation)
    if now == "healthy" and allocation["ClientStatus"] != "running":
        now = ""
    return f"{now} (canary)".lstrip() if is_canary else now


def allocation_status(allocation: Json) -> str:
    if allocation["DesiredStatus"] == "run":
        return str(allocation["ClientStatus"])
    if is_active(allocation):
        return "stopping"
    if allocation["DesiredStatus"] == "evict":
        return "evicted"
    return "stopped" if allocation["ClientStatus"] == "complete" else allocation["ClientStatus"]


def runs_per_node(job: Json) -> bool:
    return job["Type"] in ("system", "sysbatch")


def namespace_column(chosen: str, listed: Json) -> Json:
    """The start of a table's row: a namespace is shown only in a list of all of them."""
    return {"Namespace": listed["Namespace"]} if chosen == "*" else {}


def allocation_rows(allocations: Iterable[Json]) -> list[dict[str, object]]:
    """Table rows: the active allocations first, then the newest."""
    ordered = sorted(
        allocations, key=lambda a: (not holds_resources(a), -a["CreateIndex"], by_slot(a))
    )
    return [
        {
            "ID": short(allocation["ID"]),
            "Name": allocation["Name"],
            "Node": allocation["NodeName"],
            "Version": (allocation.get("Job") or {}).get("Version", allocation.get("JobVersion")),
            "Status": allocation_status(allocation),
            "Health": health_text(allocation) if is_active(allocation) else "",
            "Restarts": sum(each.get("Restarts", 0) for each in task_states(allocation).values()),
            "Created": ago(allocation["CreateTime"]),
        }
        for allocation in ordered
    ]


def slot_index(allocation: Json) -> int:
    return int(allocation["Name"].rpartition("[")[2].rstrip("]"))


def by_slot(allocation: Json) -> tuple[str, str, int]:
    return allocation["JobID"], allocation["TaskGroup"], slot_index(allocation)


def task_states(allocation: Json) -> dict[str, Json]:
    return allocation.get("TaskStates") or {}


def task_events(allocation: Json) -> list[tuple[str, Json]]:
    """The events of all its tasks, each with the task's name, oldest first."""
    states = task_states(allocation).items()
    events = [(task, event) for task, state in states for event in state.get("Events") or ()]
    return sorted(events, key=lambda each: each[1]["Time"])


def event_text(event: Json) -> str:
    message = event.get("DisplayMessage")
    kind = str(event["Type"]).removeprefix("Alloc ")
    return f"{kind}: {message}" if message else kind


def endpoint(host: str, port: int) -> str:
    if not port:
        return host
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def port_addresses(allocation: Json) -> dict[str, str]:
    """Each port's `host:port` by its label, or its URL where the label names a web protocol."""
    addresses = {}
    for port in _ports(allocation):
        label, address = port["Label"], endpoint(port["HostIP"], port["Value"])
        addresses[label] = f"{label}://{address}" if label in ("http", "https") else address
    return addresses


def ingress_labels(allocation: Json) -> set[str]:
    """The labels of its ports that answer on every node."""
    return {port["Label"] for port in _ports(allocation) if port["HostNetwork"] == "ingress"}


def _ports(allocation: Json) -> list[Json]:
    shared = (allocation.get("AllocatedResources") or {}).get("Shared") or {}
    return shared.get("Ports") or []


def placement_failures(failed_groups: Mapping[str, Json], per_node: bool) -> Iterator[str]:
    """Lines that say why groups cannot be placed, from the API's `FailedTGAllocs`."""
    for group, metric in failed_groups.items():
        missing = counted(1 + (metric.get("CoalescedFailures") or 0), "allocation")
        # A system job asks for nothing on nodes that it rules out, and they may be all there are.
        is_nowhere = per_node and not metric.get("NodesExhausted")
        lack = "no node to run on" if is_nowhere else f"no place for {missing}"
        yield f"Group {quoted(group)} has {lack}:"
        for reason in list(_reasons(metric)) or ["No node can take it."]:
            yield f"  {reason}"


def _reasons(metric: Json) -> Iterator[str]:
    from roost.model.allowances import MISSING_FLAGS

    yield from metric.get("Notes") or ()
    if not metric.get("NodesEvaluated"):
        pool = quoted(metric.get("NodePool") or "default")
        yield f"No node is ready in the job's datacenters and the node pool {pool}."
    for datacenter, nodes in (metric.get("NodesAvailable") or {}).items():
        if not nodes:
            yield f"The datacenter {quoted(datacenter)} has no ready node."
    for rule, nodes in (metric.get("ConstraintFiltered") or {}).items():
        if rule.startswith("missing driver "):
            driver = quoted(rule.removeprefix("missing driver "))
            yield f"The driver {driver} is missing or off on {counted(nodes, 'node')}."
        elif rule == "missing compatible host volumes":
            yield f"A volume that it needs is missing or taken on {counted(nodes, 'node')}."
        elif rule.startswith(MISSING_FLAGS):
            flags = rule.removeprefix(MISSING_FLAGS)
            yield f"{counted(nodes, 'node')} must be started with {flags}."
        elif rule.startswith("missing "):
            yield f"It cannot run on {counted(nodes, 'node')}: {rule}."
        else:
            yield f"A constraint rules out {counted(nodes, 'node')}: {rule}."
    for lack, nodes in (metric.get("DimensionExhausted") or {}).items():
        if lack in ("cpu", "memory", "disk", "cores"):
            yield f"There is not enough free {lack} on {counted(nodes, 'node')}."
        elif not lack.startswith("addresses of network "):  # The notes say more of that.
            yield f"It does not fit on {counted(nodes, 'node')}: {lack}."


def lacks_a_place(evaluations: Iterable[Json]) -> bool:
    return any(evaluation["Status"] == "blocked" for evaluation in evaluations)


def deployment_command(action: str, deployment: Json) -> str:
    namespace = deployment.get("Namespace", "default")
    return suggested(f"deployment {action}", namespace, short(deployment["ID"]))


def deployment_rows(deployment: Json) -> list[dict[str, object]]:
    return [
        {
            "Group": name,
            "Desired": state["DesiredTotal"],
            "Canaries": f"{state['DesiredCanaries']}{' (promoted)' if state['Promoted'] else ''}",
            "Placed": state["PlacedAllocs"],
            "Healthy": state["HealthyAllocs"],
            "Unhealthy": state["UnhealthyAllocs"],
        }
        for name, state in deployment["TaskGroups"].items()
    ]


def progress_text(status: Json, group: Json) -> str:
    awaits = f", waiting for {', '.join(status['Awaits'])}" if status["Awaits"] else ""
    return f"{group['Text']}{awaits}"


def launch_sentence(job: "Job") -> str:
    """When a job that runs nothing itself will launch another."""
    from roost.model.cron import next_launch_ns, time_zone

    if job.stop:
        return "It launches nothing while it is stopped."
    if job.awaits_dispatch:
        command = suggested("job dispatch", job.namespace, job.id)
        return f"It runs when dispatched, with `{command}`."
    if job.schedule is None:
        return "It launches nothing, since its periodic block is not enabled."
    due_ns = next_launch_ns(job.schedule, time.time_ns())
    if due_ns is None:
        return "Its schedule has no time that is still to come."
    due = datetime.fromtimestamp(due_ns // SECOND, time_zone(job.schedule.time_zone))
    return f"Its next run is at {due:%Y-%m-%d %H:%M:%S %Z}."


def namespace_prefix(entry: Json) -> str:
    return "" if entry["Namespace"] == "default" else f"{entry['Namespace']}/"


def group_name(entry: Json) -> str:
    return f"{namespace_prefix(entry)}{entry['JobID']}.{entry['Group']}"


def replica_name(entry: Json) -> str:
    return f"{group_name(entry)}[{entry['Slot']}]"
