"""The API's allocations and placement failures, in the words that several commands use."""

from collections.abc import Iterable, Iterator, Mapping

from roost.cli.output import Json, ago, counted, short
from roost.model.problem import quoted


def is_active(allocation: Json) -> bool:
    """Whether its tasks run or are about to, whatever the server wants of it."""
    return allocation["ClientStatus"] in ("pending", "running")


def health(allocation: Json) -> str:
    """What its deployment found: "healthy", "unhealthy", or "" while that is undecided."""
    healthy = (allocation.get("DeploymentStatus") or {}).get("Healthy")
    return "" if healthy is None else "healthy" if healthy else "unhealthy"


def allocation_status(allocation: Json) -> str:
    if allocation["DesiredStatus"] == "run":
        return str(allocation["ClientStatus"])
    if is_active(allocation):
        return "stopping"
    return "stopped" if allocation["ClientStatus"] == "complete" else allocation["ClientStatus"]


def allocation_rows(allocations: Iterable[Json]) -> list[dict[str, object]]:
    """Table rows: the active allocations first, then the newest."""
    ordered = sorted(allocations, key=lambda a: (not is_active(a), -a["CreateIndex"], by_slot(a)))
    return [
        {
            "ID": short(allocation["ID"]),
            "Name": allocation["Name"],
            "Node": allocation["NodeName"],
            "Version": (allocation.get("Job") or {}).get("Version", allocation.get("JobVersion")),
            "Status": allocation_status(allocation),
            "Health": health(allocation) if is_active(allocation) else "",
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
    return f"{event['Type']}: {message}" if message else str(event["Type"])


def port_addresses(allocation: Json) -> dict[str, str]:
    """Each port's `host:port` by its label, or its URL where the label names a web protocol."""
    shared = (allocation.get("AllocatedResources") or {}).get("Shared") or {}
    addresses = {}
    for port in shared.get("Ports") or ():
        label, host = port["Label"], port["HostIP"]
        address = f"[{host}]:{port['Value']}" if ":" in host else f"{host}:{port['Value']}"
        addresses[label] = f"{label}://{address}" if label in ("http", "https") else address
    return addresses


def placement_failures(failed_groups: Mapping[str, Json]) -> Iterator[str]:
    """Lines that say why groups cannot be placed, from the API's `FailedTGAllocs`."""
    for group, metric in failed_groups.items():
        missing = counted(1 + (metric.get("CoalescedFailures") or 0), "allocation")
        yield f"Group {quoted(group)} has no place for {missing}:"
        for reason in list(_reasons(metric)) or ["No node can take it."]:
            yield f"  {reason}"


def _reasons(metric: Json) -> Iterator[str]:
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
        else:
            yield f"A constraint rules out {counted(nodes, 'node')}: {rule}."
    for lack, nodes in (metric.get("DimensionExhausted") or {}).items():
        if lack in ("cpu", "memory", "disk", "cores"):
            yield f"There is not enough free {lack} on {counted(nodes, 'node')}."
        else:
            yield f"It does not fit on {counted(nodes, 'node')}: {lack}."


def waiting_groups(evaluations: list[Json]) -> dict[str, Json]:
    """The `FailedTGAllocs` of the work that a job's evaluations say is still waiting."""
    if not any(evaluation["Status"] == "blocked" for evaluation in evaluations):
        return {}
    failed = [evaluation for evaluation in evaluations if evaluation.get("FailedTGAllocs")]
    newest: Json = max(failed, key=lambda evaluation: evaluation["ModifyIndex"], default={})
    return newest.get("FailedTGAllocs") or {}
