"""Once every fault is healed, the records are true, and whatever can run does."""

from collections.abc import Iterable, Iterator

from roost.model.allocation import Allocation
from roost.model.job import Group
from roost.model.network import INGRESS, SERVICE_POOL, service_key
from roost.model.registration import JobVersion
from roost.sim.checkers import facts
from roost.sim.checkers.checker import Checker
from roost.sim.kernel import Kernel
from roost.sim.machine import Machine
from roost.sim.trace import Violation, named
from roost.state.committed import Committed

_RULE = "convergence"
_MOST_PLACEMENTS = 500  # Several times what the busiest sound run makes.


class Churn(Checker):
    """Ends a run whose jobs chase each other round the cluster."""

    _placements = 0

    def allocation(self, old: Allocation | None, new: Allocation) -> None:
        self._placements += old is None
        if self._placements > _MOST_PLACEMENTS:
            raise Violation(_RULE, f"allocations are placed without end, such as {named(new)}")


def check_converged(state: Committed, machines: Iterable[Machine]) -> None:
    for machine in machines:
        _check_machine(state, machine)
        if (own := state.nodes[machine.name].fingerprint).overlay:
            _check_kernel(state, machine.kernel)
        elif state.cluster.encryption == "off" and "WireGuard" in own.network_note:
            raise Violation(_RULE, f"{machine.name} is still kept off the plain overlay")
    if state.cluster.encryption != ("on" if state.cluster.wants_encryption else "off"):
        raise Violation(_RULE, f"encryption is still {state.cluster.encryption}")
    for lease in state.leases:
        if lease.state == "quarantined":
            raise Violation(_RULE, f"an address is still quarantined for {lease.node_id}")
    for stack in state.stacks:
        if stack.pruned_jobs:
            raise Violation(_RULE, f"{stack.name} still prunes {', '.join(stack.pruned_jobs)}")
    for each in state.deployments:
        if each.active and not facts.may_be_held_up(state, state.versions[each.job_index]):
            raise Violation(_RULE, f"the deployment of {each.job} goes on", each.job)
    for volume in state.volumes:
        is_unknown_folder = volume.state == "failed" and volume.path
        move = next((m for m in state.active_moves[True] if m.to_node_id == volume.node_id), None)
        awaits_turn = volume.state == "incoming" and move is not None and move.stage == "waiting"
        if volume.state not in ("ready", "retired") and not (is_unknown_folder or awaits_turn):
            raise Violation(_RULE, f"a volume on {volume.node_id} is still {volume.state}")
    for version in facts.running_jobs(state):
        deployment = state.deployment_of(version)
        is_over = deployment is None or deployment.status == "successful"
        if is_over and not facts.may_be_held_up(state, version):
            for group in version.spec.groups:
                for complaint in _undone(state, version, group):
                    raise Violation(_RULE, f"{version.job} {complaint}", version.job)


def _check_machine(state: Committed, machine: Machine) -> None:
    node = state.nodes.get(machine.name)
    if node is None or node.status != "ready":
        raise Violation(_RULE, f"{machine.name} has not come back")
    running = {run.assignment.id for run in machine.keeper.running()}
    for each in facts.holders(state, node.id):
        if each.fetches_first and facts.may_be_held_up(state, state.versions[each.job_index]):
            continue  # Its dependency has lapsed since it was placed, so the old one runs on.
        if (each.desired, each.observed.status) != ("run", "running") or each.id not in running:
            truth = "runs" if each.id in running else "does not run"
            said = each.observed.status
            text = f"{named(each)} is to {each.desired}, is said to be {said}, and {truth}"
            raise Violation(_RULE, text, each.job)
        running.remove(each.id)
    if running:
        raise Violation(_RULE, f"{min(running)[:4]} runs on {node.name}, and nobody wants it")


def _check_kernel(state: Committed, kernel: Kernel) -> None:
    if not state.peers.get(kernel.name):
        raise Violation(_RULE, f"{kernel.name} may run overlay work, and is no peer")
    attached = [each for each in state.allocations if each.attachments and not each.fetches_first]
    joined = {e.network for a in attached if a.node_id == kernel.name for e in a.attachments}
    networks = {INGRESS, *joined}
    attached = [a for a in attached if any(each.network in networks for each in a.attachments)]
    partners = {kernel.name, *(each.node_id for each in attached)}
    for peer in state.peers:
        is_needed = peer.node_id in partners or INGRESS in joined
        if peer.fence_index or (is_needed and not kernel.lets_in(peer.node_id)):
            raise Violation(_RULE, f"{kernel.name} still keeps {peer.node_id} out")
        if not is_needed and kernel.lets_in(peer.node_id):
            raise Violation(_RULE, f"{kernel.name} lets in {peer.node_id}, for no reason")
    if kernel.encryption != state.cluster.encryption:
        raise Violation(_RULE, f"the encryption of {kernel.name} is {kernel.encryption}")
    known = kernel.overlay.networks if kernel.overlay else ()
    if {(e.name, e.vni) for e in known} != {(e.name, e.vni) for e in state.networks}:
        raise Violation(_RULE, f"{kernel.name} does not guard exactly the networks that exist")
    own = (each for each in attached if each.node_id == kernel.name)
    if kernel.interfaces != {a.id: tuple(each.address for each in a.attachments) for a in own}:
        raise Violation(_RULE, f"the interfaces of {kernel.name} are not its allocations'")
    serving = {each.id: each.attachments for each in kernel.members if each.serving}
    if serving != {each.id: each.attachments for each in attached}:
        raise Violation(_RULE, f"{kernel.name} does not balance over exactly what runs")
    held = {e.holder: e.address for e in state.leases_in_pool[SERVICE_POOL] if e.state == "held"}
    held = {key: address for key, address in held.items() if key.partition("/")[0] in networks}
    if {service_key(each.network, each.name): each.address for each in kernel.services} != held:
        raise Violation(_RULE, f"the service addresses of {kernel.name} are not those held")


def _undone(state: Committed, version: JobVersion, group: Group) -> Iterator[str]:
    job, current = version.spec, facts.current(state, version.job, group.name)
    live = [each for each in current if each.live]
    done = [a for a in current if a.observed.status == "complete" and job.type.endswith("batch")]
    taken = {facts.seat_of(job, each) for each in (*live, *done)}
    roomy = [node.id for node in state.nodes if facts.surely_fits(state, node, version, group)]
    if job.on_every_node:
        empty = [each for each in roomy if each not in taken and group.count]
        yield from (f"has no {group.name} on {each}, which has room" for each in empty)
        return
    if len(live) > group.count:
        yield f"runs {len(live)} of {group.name}, and wants {group.count}"
    if roomy and (missing := [slot for slot in range(group.count) if slot not in taken]):
        yield f"lacks {group.name}{missing}, though {roomy[0]} has room"
    if roomy and not all(map(state.is_current, live)):
        yield f"runs an old version of {group.name}, though {roomy[0]} has room"
