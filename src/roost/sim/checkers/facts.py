"""Plain, slow second opinions on what the core works out. They know the simulated jobs' rules."""

from collections.abc import Iterable

from roost.model.allocation import Allocation
from roost.model.job import Dependency, Group, Job, VolumeRequest
from roost.model.network import INGRESS, SERVICE_POOL, split_cluster_range, usable
from roost.model.node import Node
from roost.model.registration import JobVersion, job_key
from roost.model.resources import Resources
from roost.model.stack_records import Stack, stack_key_of
from roost.state.committed import Committed

Seat = int | str  # A slot, or for a job that runs on every node, a node.


def seat_of(job: Job, allocation: Allocation) -> Seat:
    return allocation.node_id if job.on_every_node else allocation.slot


def current(state: Committed, job: str, group: str) -> list[Allocation]:
    """Those that speak for a slot, which a replacement does not yet."""
    own = (each for each in state.allocations_of_job[job] if each.group == group)
    return [each for each in own if each.current and not each.staged_for]


def holders(state: Committed, node_id: str) -> list[Allocation]:
    return [each for each in state.allocations_on_node[node_id] if not each.ended]


def running_jobs(state: Committed) -> list[JobVersion]:
    versions = (state.versions[each.job_index] for each in state.jobs)
    return [each for each in versions if not each.spec.stop]


def same_tasks(state: Committed, allocation: Allocation, version: JobVersion) -> bool:
    name = allocation.group
    return state.versions[allocation.job_index].hashes[name] == version.hashes.get(name)


def may_be_met(state: Committed, namespace: str, dependency: Dependency) -> bool:
    """Whether each group that it waits for has even one allocation that has got so far."""
    version = state.current_version(job_key(namespace, dependency.job))
    if version is None or version.spec.stop:
        return not dependency.required
    own = (a for a in state.allocations_of_job[version.job] if same_tasks(state, a, version))
    there = {each.group for each in own if _has_reached(each, dependency.condition)}
    return all(each.name in there or not each.count for each in version.spec.groups)


def is_surely_met(state: Committed, namespace: str, dependency: Dependency) -> bool:
    version = state.current_version(job_key(namespace, dependency.job))
    if version is None or version.spec.stop:
        return not dependency.required
    for group in version.spec.groups:
        own = current(state, version.job, group.name)
        there = [a for a in own if _has_reached(a, dependency.condition)]
        slots = {each.slot for each in there if same_tasks(state, each, version)}
        if len(there) < len(own) or len(slots) < group.count:
            return False
        if not all(same_tasks(state, each, version) for each in own):
            return False
    return True


def may_be_held_up(state: Committed, version: JobVersion) -> bool:
    wanted = (each for group in version.spec.groups for each in group.depends_on)
    others = map(state.current_version, version.jobs_depended_on)
    rolled_back = any(each and each.reverts for each in others)
    stack = state.stacks.get(stack_key_of(version.spec))
    if rolled_back or (stack and pruned_job_runs(state, stack)):
        return True
    return not all(is_surely_met(state, version.spec.namespace, each) for each in wanted)


def pruned_job_runs(state: Committed, stack: Stack) -> bool:
    """Whether a service that was removed from it has yet to stop, as the others wait for."""
    return any(job_runs(state, job_key(stack.namespace, each)) for each in stack.pruned_jobs)


def job_runs(state: Committed, job: str) -> bool:
    return any(each.observed.status in ("pending", "running") for each in state.relevant[job])


def _has_reached(allocation: Allocation, condition: str) -> bool:
    if allocation.desired != "run":
        return False
    if condition == "healthy":
        return allocation.serves and allocation.observed.passing
    return allocation.observed.status in (
        ("running", "complete") if condition == "started" else ("complete",)
    )


def is_shared(request: VolumeRequest) -> bool:
    return request.read_only or request.access_mode == "single-node-multi-writer"


def owns_a_volume(group: Group) -> bool:
    return any(
        (each.sticky or each.provision) and not is_shared(each) for each in group.volumes.values()
    )


def bound_paths(group: Group) -> list[str]:
    config = group.tasks[0].config
    of_node = [each.partition(":")[0] for each in config.get("volumes", ())]
    return of_node + [f"project:{each['source']}" for each in config.get("mount", ())]


def size_of(group: Group) -> Resources:
    return Resources(
        sum(task.resources.cpu for task in group.tasks),
        sum(task.resources.memory_mb for task in group.tasks),
        group.ephemeral_disk.size_mb,
    )


def within(capacity: Resources, sizes: Iterable[Resources]) -> bool:
    cpu = memory = disk = 0
    for each in sizes:
        cpu, memory, disk = cpu + each.cpu_mhz, memory + each.memory_mb, disk + each.disk_mb
    return cpu <= capacity.cpu_mhz and memory <= capacity.memory_mb and disk <= capacity.disk_mb


def can_run(
    state: Committed, node: Node, job: Job, group: Group, claimed: tuple[str, ...] = ()
) -> bool:
    """Whether the node takes work and the group's rules allow it, whatever its load.

    `claimed` are the sources for which the slot has a volume there, under whatever name.
    """
    facts = node.fingerprint
    if node.status != "ready" or not node.eligible or job.node_pool not in ("all", facts.node_pool):
        return False
    if "*" not in job.datacenters and facts.datacenter not in job.datacenters:
        return False
    if group.overlays and not facts.overlay:
        return False
    for rule in group.constraints:
        equal = facts.meta["rack"] == rule.value
        if (rule.operator, equal) in (("=", False), ("!=", True)):
            return False
    if not group.volumes:
        return True
    names = {v.spec.name for v in state.volumes_on_node[node.id] if v.is_offered_to(job.namespace)}
    names.update(claimed)
    return all(each.provision or each.source in names for each in group.volumes.values())


def networks_of(group: Group) -> list[str]:
    return [*group.overlays, *([INGRESS] if group.ingress_ports else ())]


def free_addresses(state: Committed, pool: str) -> int:
    network = state.networks.get(pool)
    halves = {} if network else split_cluster_range(state.cluster.cluster_range)
    subnet = network.subnet if network else halves.get(pool)
    taken = sum(each.state != "free" for each in state.leases_in_pool[pool])
    return len(usable(subnet)) - taken if subnet else 0


def surely_joins(state: Committed, job: str, group: Group) -> bool:
    """Whether addresses and ingress ports are free for one more allocation."""
    if not group.overlays:
        return True
    wanted = {port.value for port in group.ingress_ports}
    on_nodes = {port.value for each in state.allocations if not each.ended for port in each.ports}
    return (
        all(free_addresses(state, each) for each in networks_of(group))
        and free_addresses(state, SERVICE_POOL) >= len(group.overlays) * len(group.service_names)
        and all(each.job == job for each in state.publications if each.port in wanted)
        and wanted.isdisjoint(on_nodes)
    )


def has_room(node: Node, group: Group, beside: list[Allocation]) -> bool:
    """Whether the group's resources and static ports are free beside those allocations."""
    static = {port.value for _, port in group.ports if port.value and not port.is_ingress}
    if any(port.value in static for each in beside for port in each.ports):
        return False
    return within(node.fingerprint.capacity, [size_of(group), *(a.resources for a in beside)])


def surely_fits(
    state: Committed, node: Node, version: JobVersion, group: Group, replacing: str = ""
) -> bool:
    """Errs towards no, wherever volumes, `distinct` rules or promised room make it a question."""
    has_data = group.volumes or bound_paths(group)
    if has_data or any(rule.operator.startswith("distinct") for rule in group.constraints):
        return False
    present = holders(state, node.id)
    facts = node.fingerprint
    ports = sum(len(n.dynamic_ports) + len(n.reserved_ports) for n in group.networks)
    spare_ports = facts.max_dynamic_port - facts.min_dynamic_port + 1 - ports
    spare_ports -= len(state.publications) + len(group.ingress_ports)
    return (
        can_run(state, node, version.spec, group)
        and surely_joins(state, version.job, group)
        and not any(each.after for each in present)
        and (not ports or sum(len(each.ports) for each in present) <= spare_ports)
        and has_room(node, group, [each for each in present if each.id != replacing])
    )


def is_rebalanced(state: Committed, succeeded: Allocation) -> bool:
    """Whether a move, and not an update, is why it gets a successor."""
    return succeeded.is_leaving and state.is_current(succeeded)
