"""The events that a commit's changes amount to, under Nomad's topics and types.

A payload is built only when it is asked for, since most readers want few of the events.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from roost.api.views import Json
from roost.api.views.allocations import AllocationViews
from roost.api.views.audience import Audience
from roost.api.views.catalogue import entry_view
from roost.api.views.cluster import pool_view
from roost.api.views.deployments import deployment_view, restart_stub
from roost.api.views.evaluations import evaluation_view
from roost.api.views.jobs import registered_job_view
from roost.api.views.nodes import node_view
from roost.api.views.stacks import stack_stub
from roost.model.allocation import Allocation
from roost.model.cluster import Pool
from roost.model.deployment import Deployment
from roost.model.evaluation import Evaluation
from roost.model.node import Node
from roost.model.registration import Registration, split_job_key
from roost.model.restart import Restart
from roost.model.stack_records import Stack
from roost.server.catalogue import changed_entries
from roost.server.feed import Commit
from roost.state.committed import Committed

TOPICS = (
    "Job",
    "Allocation",
    "Deployment",
    "Evaluation",
    "Node",
    "NodePool",
    "Service",
    "Stack",
    "Restart",
)


class Event(NamedTuple):
    at_index: int
    topic: str
    type: str
    key: str
    subject: Callable[[], Json]
    namespace: str = ""
    filter_keys: tuple[str, ...] = ()
    deleted: bool = False


def event_view(event: Event) -> Json:
    return {
        "Index": event.at_index,
        "Topic": event.topic,
        "Type": event.type,
        "Key": event.key,
        "Namespace": event.namespace,
        "FilterKeys": event.filter_keys or None,
        "Payload": {event.topic: event.subject(), **({"Deleted": True} if event.deleted else {})},
    }


class CommitEvents:
    """Rows that are only collected, as old allocations are, make no event."""

    def __init__(self, state: Committed, commit: Commit, audience: Audience) -> None:
        self._audience = audience
        self._state = state
        self._commit = commit
        self._allocations = AllocationViews(state, (), commit.versions)

    def __iter__(self) -> Iterator[Event]:
        kinds: dict[str, Callable[[Any, Any], Iterator[Event]]] = {
            "jobs": self._of_job,
            "allocations": self._of_allocation,
            "deployments": self._of_deployment,
            "evaluations": self._of_evaluation,
            "nodes": self._of_node,
            "pools": self._of_pool,
            "stacks": self._of_stack,
            "restarts": self._of_restart,
        }
        for table, _, old, new in self._commit.changes:
            yield from kinds[table.name](old, new)

    def _of_job(self, old: Registration | None, new: Registration | None) -> Iterator[Event]:
        if not (row := new or old):
            return
        version = self._commit.versions[row.job_index]
        if new is None:
            index, kind = self._commit.last_index, "JobDeregistered"
        elif old is None or old.job_index != new.job_index:
            index, kind = new.job_index, "JobDeregistered" if version.spec.stop else "JobRegistered"
        elif old.status != new.status:
            index = new.modify_index
            kind = "AllocationUpdated" if new.status == "dead" else "PlanResult"
        else:
            return
        namespace, job_id = split_job_key(row.job)
        subject = partial(registered_job_view, new, version, self._audience)
        yield Event(index, "Job", kind, job_id, subject, namespace, deleted=new is None)

    def _of_allocation(self, old: Allocation | None, new: Allocation | None) -> Iterator[Event]:
        if not (row := new or old):
            return
        namespace, job_id = split_job_key(row.job)
        index = new.modify_index if new else self._commit.last_index
        if new:
            planned = not old or (old.desired, old.job_index) != (new.desired, new.job_index)
            kind = "PlanResult" if planned else "AllocationUpdated"
            subject, keys = partial(self._allocations.without_job, new), (job_id, new.deployment_id)
            yield Event(index, "Allocation", kind, new.id, subject, namespace, keys)
        changed, gone = changed_entries(old, new)
        for kind, entries in (("ServiceDeregistration", gone), ("ServiceRegistration", changed)):
            for entry in entries:
                subject = partial(entry_view, self._state, entry)
                keys = (job_id, entry.service.name)
                yield Event(index, "Service", kind, entry.id, subject, namespace, keys)

    def _of_deployment(self, old: Deployment | None, new: Deployment | None) -> Iterator[Event]:
        if new is None:
            return
        if old is None:
            kind = "PlanResult"
        elif old.status != new.status:
            kind = "DeploymentStatusUpdate"
        else:
            kind = "DeploymentPromotion" if _promoted(new) > _promoted(old) else "AllocationUpdated"
        namespace, job_id = split_job_key(new.job)
        subject = partial(deployment_view, self._state, new)
        yield Event(new.modify_index, "Deployment", kind, new.id, subject, namespace, (job_id,))

    def _of_evaluation(self, _: Evaluation | None, new: Evaluation | None) -> Iterator[Event]:
        if new:
            namespace, job_id = split_job_key(new.job)
            subject, keys = partial(evaluation_view, new), (job_id, new.deployment_id)
            kind = "EvaluationUpdated"
            yield Event(new.modify_index, "Evaluation", kind, new.id, subject, namespace, keys)

    def _of_node(self, old: Node | None, new: Node | None) -> Iterator[Event]:
        if not (row := new or old):
            return
        if new is None:
            kind = "NodeDeregistration"
        elif old is None or old.fingerprint != new.fingerprint:
            kind = "NodeRegistration"
        elif (old.last_drain, old.eligible) != (new.last_drain, new.eligible):
            kind = "NodeDrain"
        else:
            kind = "NodeStreamEvent"
        index = new.modify_index if new else self._commit.last_index
        yield Event(
            index, "Node", kind, row.id, partial(node_view, self._state, row, self._audience)
        )

    def _of_pool(self, old: Pool | None, new: Pool | None) -> Iterator[Event]:
        if row := new or old:
            index = new.modify_index if new else self._commit.last_index
            kind = "NodePoolUpserted" if new else "NodePoolDeleted"
            yield Event(index, "NodePool", kind, row.spec.name, partial(pool_view, row))

    def _of_stack(self, old: Stack | None, new: Stack | None) -> Iterator[Event]:
        if not (row := new or old):
            return
        if new is None or new.state != "active":
            kind = "StackRemoving" if new and new.state == "removing" else "StackRemoved"
        else:
            kind = "StackUpdated" if old and old.revision == new.revision else "StackDeployed"
        index = new.modify_index if new else self._commit.last_index
        subject = partial(stack_stub, self._state, row)
        yield Event(index, "Stack", kind, row.name, subject, row.namespace, deleted=new is None)

    def _of_restart(self, old: Restart | None, new: Restart | None) -> Iterator[Event]:
        if new is None:
            return
        if new.status != (old.status if old else "running"):
            kind = "RestartEnded"
        else:
            kind = "RestartUpdated" if old else "RestartStarted"
        namespace, job_id = split_job_key(new.job)
        subject = partial(restart_stub, self._state, new)
        yield Event(new.modify_index, "Restart", kind, new.id, subject, namespace, (job_id,))


def _promoted(deployment: Deployment) -> int:
    return sum(each.promoted for each in deployment.groups.values())
