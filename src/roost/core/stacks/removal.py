"""The order in which a stack's services stop, and what its removal waits for.

Jobs stop before those that they depend on, so that a service can reach its database while it shuts
down.
"""

from collections.abc import Iterator, Sequence

from roost.core.stacks.revisions import dependencies_of
from roost.model.allocation import Allocation
from roost.model.problem import counted, quoted
from roost.model.record import SECOND
from roost.model.registration import JobVersion
from roost.model.stack_records import Stack, service_name
from roost.state.tables import Tables

# An address is free only once every node has let go of it, a moment after its task ends.
RELEASE_PATIENCE_NS = 10 * SECOND


def unended(state: Tables, versions: Sequence[JobVersion]) -> list[JobVersion]:
    return [each for each in versions if not each.spec.stop or _running(state, each)]


def free_to_stop(left: list[JobVersion]) -> list[JobVersion]:
    """Those that no other of `left` depends on. In a circle, all of them."""
    needed = {job_id for each in left for job_id in dependencies_of(each.spec)}
    # Guards against: a removal stops a service before its dependents
    return [each for each in left if each.spec.id not in needed] or left


def explain_removal(state: Tables, stack: Stack) -> Iterator[str]:
    """A sentence for each thing that it waits for. None unless the stack is being removed."""
    if stack.state != "removing":
        return
    left = unended(state, state.stack_versions(stack.namespace, stack.name))
    free = {each.job for each in free_to_stop(left)}
    for version in sorted(left, key=lambda each: (not each.spec.stop, each.job)):
        service = f"Service {quoted(service_name(version.spec))}"
        if version.spec.stop:
            running = _running(state, version)
            nodes = sorted({quoted(each.node_name) for each in running})
            where = f"node {nodes[0]}" if len(nodes) == 1 else counted(len(nodes), "node")
            yield (
                f"{service} is stopping, with {counted(len(running), 'container')} left on "
                f"{where}. Each is killed at the end of its stop_grace_period."
            )
        elif version.job in free:
            yield f"{service} is about to be stopped."
        else:
            users = (each.spec for each in left if version.spec.id in dependencies_of(each.spec))
            names = ", ".join(sorted(quoted(service_name(each)) for each in users))
            yield f"{service} is stopped only after what depends on it has ended: {names}."
    if not left:
        yield (
            "Its containers have ended. The nodes have up to "
            f"{RELEASE_PATIENCE_NS // SECOND} s to let go of their addresses."
        )


def _running(state: Tables, version: JobVersion) -> list[Allocation]:
    """What is on a silent node is not waited for."""
    return [a for a in state.relevant[version.job] if a.observed.status in ("pending", "running")]
