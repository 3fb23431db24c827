"""Whether the jobs that a group depends on have got far enough for it to start or be updated.

A dependency is judged on its current version, so an update waits for the same release of what it
needs. It holds back only tasks that a slot has not run before: what fails is replaced regardless.
"""

from collections.abc import Callable, Iterator

from roost.core.reconcile.outdated import same_tasks
from roost.model.allocation import Allocation
from roost.model.cycles import cycles
from roost.model.job import Dependency, Group
from roost.model.problem import quoted
from roost.model.registration import JobVersion, job_key
from roost.model.stack_records import stack_key_of
from roost.state.draft import Draft
from roost.state.tables import Tables

_CONDITIONS: dict[str, tuple[str, Callable[[Allocation], bool]]] = {
    "started": ("has started", lambda a: a.finished or (a.live and a.observed.status == "running")),
    "healthy": ("is healthy", lambda a: a.serves and a.observed.passing),
    "completed": ("has completed", lambda a: a.finished),
}


def awaited(draft: Draft, version: JobVersion, group: Group) -> str:
    """A sentence for each dependency that is not met. Empty if all are."""
    unmet = [text for each in group.depends_on for text in _unmet(draft, version, group, each)]
    stack = draft.stacks.get(stack_key_of(version.spec))
    if stack and stack.pruned_jobs:  # A renamed service must not run beside its old self.
        unmet.append("It waits until the services that were removed from its stack have stopped.")
    return " ".join(unmet)


def awaited_jobs(state: Tables, version: JobVersion) -> tuple[str, ...]:
    wanted = ((group, each) for group in version.spec.groups for each in group.depends_on)
    return tuple(sorted({d.job for group, d in wanted if any(_unmet(state, version, group, d))}))


def circle(draft: Draft, version: JobVersion, group: Group) -> list[str]:
    """The ids of the jobs through which the group waits for itself, if it does."""
    own = (version.job, group.name)
    groups = {own: (version, group)}

    def awaited_by(waiter: tuple[str, str]) -> list[tuple[str, str]]:
        found = {(v.job, g.name): (v, g) for v, g in _awaited_groups(draft, *groups[waiter])}
        groups.update(found)
        return list(found)

    cycle = next((each for each in cycles([own], awaited_by) if each[0] == own), [])
    return list(dict.fromkeys(groups[each][0].spec.id for each in cycle))


def _awaited_groups(
    draft: Draft, version: JobVersion, group: Group
) -> Iterator[tuple[JobVersion, Group]]:
    namespace = version.spec.namespace
    for each in group.depends_on:
        other = draft.current_version(job_key(namespace, each.job))
        if other and not other.spec.stop and any(_unmet(draft, version, group, each)):
            yield from ((other, g) for g in other.spec.groups if each.group in ("", g.name))


def is_depended_on(draft: Draft, job: str) -> bool:
    return any(draft.current_version(each.job) is each for each in draft.dependents[job])


def _unmet(
    state: Tables, waiter: JobVersion, waiting: Group, dependency: Dependency
) -> Iterator[str]:
    until = f"It waits until job {quoted(dependency.job)} {_CONDITIONS[dependency.condition][0]}"
    version = state.current_version(job_key(waiter.spec.namespace, dependency.job))
    if version is None or version.spec.stop:
        if dependency.required:
            yield f"{until}, and that job {'is stopped' if version else 'does not exist'}."
        return
    rolls_out = waiting.update and waiting.update.max_parallel and not waiter.stable
    if rolls_out and version.reverts and version.release > waiter.create_index:
        yield f"{until}, and that job was rolled back; a new version of either goes on."
        return
    groups = [each for each in version.spec.groups if dependency.group in ("", each.name)]
    if not groups and dependency.required:
        yield f"{until}, and that job has no group {quoted(dependency.group)}."
    for group in groups:
        if lag := _lag(state, version, group, dependency.condition):
            yield f"{until}: {lag}."


def _lag(state: Tables, version: JobVersion, group: Group, condition: str) -> str:
    """How far the group has got, unless that is far enough."""
    holds = _CONDITIONS[condition][1]
    own = [a for a in state.relevant[version.job] if a.current and a.group == group.name]
    fresh = [a for a in own if same_tasks(state, a, version)]
    seat = "node_id" if version.spec.on_every_node else "slot"
    there = len({getattr(each, seat) for each in fresh if holds(each)})
    wanted = group.count
    if version.spec.on_every_node and wanted:
        wanted = max(len({each.node_id for each in own if not _is_written_off(state, each)}), 1)
    # Once a version has rolled out, the loss of one replica holds nothing else up.
    if there >= (min(wanted, 1) if version.stable and condition != "completed" else wanted):
        return ""
    which = f" in group {quoted(group.name)}" if len(version.spec.groups) > 1 else ""
    return f"{there} of {wanted} so far{which}"


def _is_written_off(state: Tables, allocation: Allocation) -> bool:
    """It was lost, or had failed on a node that is now down, so nothing will come of it."""
    node = state.nodes.get(allocation.node_id)
    is_down = node is None or node.status == "down"
    return allocation.observed.status == "lost" or (
        is_down and allocation.ended and not allocation.finished
    )
