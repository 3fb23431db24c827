"""What a rebalance may move. Each objection completes "It is left alone, since ..."."""

from roost.model.allocation import Allocation
from roost.model.binds import binds_of, project_requests, written_paths
from roost.model.job import Group
from roost.model.problem import quoted
from roost.model.registration import JobVersion
from roost.state.draft import Draft


def group_objection(draft: Draft, version: JobVersion, group: Group) -> str:
    if version.spec.on_every_node:
        return "it runs on every node that suits it"
    if version.spec.type != "service":
        return "it is batch work, which would have to start over"
    for request in group.volumes.values():
        if request.is_sticky or request.differs_by_slot:
            return f"each replica stays beside its volume {quoted(request.source)}"
        if not request.is_shared:
            return f"what it wrote to its volume {quoted(request.source)} would stay behind"
    if group.disconnect and group.disconnect.replace is False:
        return "a move starts a second copy, which replace = false forbids"
    for path in written_paths(binds_of(group)):
        return f"what it wrote to {quoted(path)} would stay behind"
    if project_requests(group):
        return "it reads files that its stack may write"
    if group.ephemeral_disk.is_kept:
        return "its ephemeral disk is sticky"
    if group.migrate is None or not group.migrate.max_parallel:
        return "its migrate block has max_parallel = 0"
    deployment = draft.deployment_of(version)
    if deployment and group.name in deployment.groups:
        if deployment.active:
            return f"deployment {deployment.id[:8]} is {deployment.status}"
        if deployment.status == "failed":
            return f"deployment {deployment.id[:8]} has failed"
    return ""


def replica_objection(draft: Draft, version: JobVersion, replica: Allocation) -> str:
    """For one that is live."""
    if not draft.is_current(replica):
        return "its job has a newer version"
    node = draft.nodes.get(replica.node_id)
    if node is None:
        return "its node was removed"
    if node.drain:
        return "its node is draining"
    if node.status != "ready" or replica.observed.status == "unknown":
        return "its node has been silent"
    return ""


def destination_objection(draft: Draft, node_id: str, name: str, avoided: dict[str, int]) -> str:
    node = draft.nodes.get(node_id)
    if node is None:
        return f"node {name} was removed"
    if not node.takes_work:
        return f"node {name} is {node.unavailability}"
    return f"its tasks keep failing on node {name}" if node_id in avoided else ""
