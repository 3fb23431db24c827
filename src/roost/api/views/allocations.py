"""Allocations, whole and as the stubs of a list."""

from collections.abc import Iterable, Mapping

from msgspec.structs import asdict

from roost.api.views import Json, View
from roost.api.views.audience import Audience
from roost.api.views.fields import timestamp
from roost.api.views.jobs import job_view
from roost.api.views.tasks import task_state_view
from roost.core.versions import latest_recount
from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.network import INGRESS, address_text
from roost.model.registration import JobVersion
from roost.state.committed import Committed

HIDDEN_STUB: Json = {"ID": "", "Name": "", "JobID": ""}
"""All that is told of an allocation in a namespace that the caller may not read."""

_DESCRIPTIONS = {
    "pending": "No task has started",
    "running": "Tasks are running",
    "complete": "All tasks have ended",
    "failed": "A task has failed",
    "lost": "Its node fell silent",
    "unknown": "Its node is silent, and may yet return",
}


class AllocationStub(View):
    ID: str
    Name: str
    Namespace: str
    JobID: str
    JobType: str
    JobVersion: int
    TaskGroup: str
    NodeID: str
    NodeName: str
    EvalID: str
    FollowupEvalID: str
    NextAllocation: str
    DesiredStatus: str
    DesiredDescription: str
    DesiredTransition: Json
    ClientStatus: str
    ClientDescription: str
    Ready: bool
    TaskStates: Json | None
    DeploymentStatus: Json | None
    Passing: bool
    RescheduleTracker: Json | None
    PreemptedAllocations: tuple[str, ...] | None
    PreemptedByAllocation: str
    CreateIndex: int
    ModifyIndex: int
    CreateTime: int
    ModifyTime: int


class AllocationViews:
    """Looks up the job versions at once, since one may be collected while a list is being sent."""

    def __init__(
        self,
        state: Committed,
        allocations: Iterable[Allocation],
        versions: Mapping[int, JobVersion] | None = None,
    ) -> None:
        self._state = state
        needed = {each.job_index for each in allocations}
        self._versions = versions or {index: state.versions[index] for index in needed}
        self._latest = {index: latest_recount(state, self._versions[index]) for index in needed}
        self._jobs: dict[int, Json] = {}
        self._groups: dict[int, dict[str, Group]] = {}

    def _version(self, allocation: Allocation) -> JobVersion:
        known = self._latest.get(allocation.job_index) if allocation.current else None
        return known or self._versions[allocation.job_index]

    def stub(self, allocation: Allocation, tasks: bool = True) -> AllocationStub:
        version, observed = self._version(allocation), allocation.observed
        spec, states = version.spec, tasks and observed.tasks
        return AllocationStub(
            allocation.id,
            f"{spec.id}.{allocation.group}[{allocation.slot}]",
            spec.namespace,
            spec.id,
            spec.type,
            version.number,
            allocation.group,
            allocation.node_id,
            allocation.node_name,
            allocation.evaluation_id,
            self._followup(allocation) if observed.status == "failed" else "",
            allocation.next_id,
            allocation.desired,
            allocation.stop_reason,
            {"Migrate": True} if allocation.drained else {},
            observed.status,
            _waiting(allocation) if allocation.after else _DESCRIPTIONS[observed.status],
            allocation.is_up,
            {name: task_state_view(each) for name, each in states.items()} if states else None,
            _deployment_status(allocation),
            observed.passing,
            _reschedules(allocation) if allocation.reschedules else None,
            allocation.evicted or None,
            allocation.evicted_by,
            allocation.create_index,
            allocation.modify_index,
            allocation.create_ns,
            allocation.modify_ns,
        )

    def with_resources(self, allocation: Allocation, tasks: bool = True) -> Json:
        view = asdict(self.stub(allocation, tasks))
        view["AllocatedResources"] = self._allocated(allocation)
        return view

    def whole(self, allocation: Allocation, audience: Audience) -> Json:
        version = self._version(allocation)
        if version.create_index not in self._jobs:
            self._jobs[version.create_index] = job_view(self._state, version, audience)
        return self.without_job(allocation) | {"Job": self._jobs[version.create_index]}

    def without_job(self, allocation: Allocation) -> Json:
        size = allocation.resources
        task_resources = {
            task.name: {
                "CPU": task.resources.cpu,
                "MemoryMB": task.resources.memory_mb,
                "MemoryMaxMB": task.resources.memory_max_mb,
                "DiskMB": 0,
                "Networks": self._networks(allocation, task.name),
            }
            for task in self._group(allocation).tasks
        }
        return self.with_resources(allocation) | {
            "DeploymentID": allocation.deployment_id,
            "PreviousAllocation": allocation.previous_id,
            "AllocModifyIndex": allocation.modify_index,
            "NetworkStatus": _network_status(allocation),
            "Metrics": _metrics(allocation),
            "TaskResources": task_resources,
            "Resources": {
                "CPU": size.cpu_mhz,
                "MemoryMB": size.memory_mb,
                "DiskMB": size.disk_mb,
                "Networks": self._networks(allocation, None),
            },
        }

    def _group(self, allocation: Allocation) -> Group:
        if (groups := self._groups.get(index := allocation.job_index)) is None:
            groups = {each.name: each for each in self._versions[index].spec.groups}
            self._groups[index] = groups
        return groups[allocation.group]

    def _address(self, allocation: Allocation) -> str:
        node = self._state.nodes.get(allocation.node_id)
        return node.fingerprint.address if node else ""

    def _followup(self, allocation: Allocation) -> str:
        if not allocation.current:
            return ""
        waiting = self._state.open_evaluations[allocation.job]
        return next((each.id for each in waiting if each.wait_until_ns), "")

    def _allocated(self, allocation: Allocation) -> Json:
        address = self._address(allocation)
        tasks = {
            task.name: {
                "Cpu": {"CpuShares": task.resources.cpu},
                "Memory": {
                    "MemoryMB": task.resources.memory_mb,
                    "MemoryMaxMB": task.resources.memory_max_mb,
                },
                "Networks": self._networks(allocation, task.name),
            }
            for task in self._group(allocation).tasks
        }
        addresses = {each.label: each.address for each in allocation.ports if not each.task}
        ports = [
            port | {"HostIP": addresses.get(port["Label"]) or address}
            for port, _ in _ports(allocation, "")
        ]
        shared = {
            "DiskMB": allocation.resources.disk_mb,
            "Networks": self._networks(allocation, ""),
            "Ports": ports or None,
        }
        return {"Tasks": tasks, "Shared": shared}

    def _networks(self, allocation: Allocation, task: str | None) -> list[Json] | None:
        """Of one task, of the group itself for "", or of everything for None."""
        group, ports = self._group(allocation), _ports(allocation, task)
        if not ports and (task or not group.declares_namespace):
            return None
        network = {
            "Mode": group.networks[0].mode if group.declares_namespace else "host",
            "IP": self._address(allocation),
            "MBits": 0,
            "ReservedPorts": [port for port, static in ports if static] or None,
            "DynamicPorts": [port for port, static in ports if not static] or None,
        }
        return [network]


def _waiting(allocation: Allocation) -> str:
    return f"Waiting for {', '.join(each[:8] for each in allocation.after)} to end"


def _metrics(allocation: Allocation) -> Json:
    """Of the chosen node alone, since only its score is kept."""
    score = allocation.score
    chosen = {"NodeID": allocation.node_id, "Scores": {"placement": score}, "NormScore": score}
    return {"NodesEvaluated": 1, "ScoreMetaData": [chosen]}


def _deployment_status(allocation: Allocation) -> Json | None:
    if allocation.health.verdict is None and not allocation.canary:
        return None
    return {
        "Healthy": allocation.health.verdict,
        "Canary": allocation.canary,
        "Timestamp": timestamp(allocation.health.judged_ns),
        "ModifyIndex": allocation.modify_index,
    }


def _reschedules(allocation: Allocation) -> Json:
    events = [
        {
            "RescheduleTime": each.at_ns,
            "Delay": each.delay_ns,
            "PrevAllocID": each.allocation_id,
            "PrevNodeID": each.node_id,
        }
        for each in allocation.reschedules
    ]
    return {"Events": events}


def _network_status(allocation: Allocation) -> Json | None:
    """Only while it has its addresses, since others will have them next."""
    attachments = [
        {"Network": each.network, "Address": address_text(each.address), "Services": each.services}
        for each in allocation.attachments
    ]
    if not attachments:
        return None
    return {"Address": attachments[0]["Address"], "Attachments": attachments}


def _ports(allocation: Allocation, task: str | None) -> list[tuple[Json, bool]]:
    """Each with whether it is static."""
    if not (allocation.ports or allocation.published):
        return []
    leases = [(each.host_network, each) for each in allocation.ports]
    leases += ((INGRESS, each) for each in allocation.published)
    return [
        ({"Label": p.label, "Value": p.value, "To": p.to, "HostNetwork": network}, p.static)
        for network, p in leases
        if task in (None, p.task)
    ]
