"""One version of a stack's job runs one image for each task, wherever its tag moves meanwhile.

A task is *pinned* by its `image_digest`. A deploy brings the digest, or else the first pull does.
Versions that share a group's hash share its pins too. So a pin that only records what runs is
written into all of them in place, and replaces nothing; any other pin gives a new hash.
"""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from roost.model.allocation import Allocation
from roost.model.job import Group, Job, Task, replacement_hash
from roost.model.registration import JobVersion, job_key
from roost.state.draft import Draft


def tagged_tasks(spec: Job) -> Iterator[tuple[Group, Task, str]]:
    """The tasks that get a pin, each with its image's name. A job file keeps Nomad's meaning."""
    for group in spec.groups if spec.in_stack else ():
        for task in group.tasks:
            name = str(task.config.get("image", ""))
            is_fixed = "@" in name or task.config.get("load")
            if task.runs_image and not is_fixed and "${" not in name:  # That may differ by node.
                yield group, task, name


def with_pins(spec: Job, digest_for: Callable[[Group, Task, str], str | None]) -> Job:
    """A task for which `digest_for` has none stays as it is."""
    pins = {(g.name, t.name): digest_for(g, t, name) for g, t, name in tagged_tasks(spec)}

    def pinned(group: Group, task: Task) -> Task:
        return replace(task, image_digest=pins.get((group.name, task.name)) or task.image_digest)

    groups = (replace(g, tasks=tuple(pinned(g, t) for t in g.tasks)) for g in spec.groups)
    return replace(spec, groups=tuple(groups))


def hashes(draft: Draft, spec: Job) -> dict[str, str]:
    """For each group of a new version: its allocations are kept for as long as this is."""
    history = draft.history(job_key(spec.namespace, spec.id))
    found = {}
    for group in spec.groups:
        name, plain = group.name, replacement_hash(spec, group)
        alike = [v for v in history if v.hashes.get(name, "").partition("@")[0] == plain]
        same = (v.hashes[name] for v in alike if _pins(v.group(name)) == _pins(group))
        found[name] = next(same, f"{plain}@{draft.index}" if alike else plain)
    return found


def settle(draft: Draft, specs: Sequence[Job]) -> list[Job]:
    """A deploy's jobs, so that they differ from the current ones only if other bytes should run."""
    jobs = [job_key(spec.namespace, spec.id) for spec in specs]
    known = {
        name: task.image_digest
        for version in filter(None, map(draft.current_version, jobs))
        for _, task, name in tagged_tasks(version.spec)
        if task.image_digest
    }
    return [_settle(draft, job, spec, known) for job, spec in zip(jobs, specs, strict=True)]


def _settle(draft: Draft, job: str, spec: Job, known: dict[str, str]) -> Job:
    current = draft.current_version(job)
    if current is None:
        return spec
    before = {(g.name, t.name, name): t.image_digest for g, t, name in tagged_tasks(current.spec)}
    for group, task, name in tagged_tasks(spec):
        wanted, pin = task.image_digest, before.get((group.name, task.name, name))
        if wanted and pin in ("", wanted):
            # Some may have pulled the tag at another time, and the deploy must replace them.
            others = _digests_in_use(draft, current, group.name, task.name) - {wanted}
            # If no node has told, as for a one-shot that ended long ago, go by its neighbours.
            likely = pin or known.get(name, wanted)
            _record(draft, current, group.name, task.name, min(others, default=likely))
    return with_pins(spec, lambda g, t, name: t.image_digest or before.get((g.name, t.name, name)))


def note_first_pull(draft: Draft, allocation: Allocation) -> None:
    """Call after a report."""
    pulled = {
        name: t.image_digest
        for name, t in (allocation.observed.tasks or {}).items()
        if t.image_digest
    }
    if not pulled or allocation.desired != "run":
        return
    version = draft.versions[allocation.job_index]
    for group, task, _ in tagged_tasks(version.spec):
        if group.name == allocation.group and task.name in pulled and not task.image_digest:
            _record(draft, version, group.name, task.name, pulled[task.name])


def _pins(group: Group) -> dict[str, str]:
    return {task.name: task.image_digest for task in group.tasks}


def _digests_in_use(draft: Draft, version: JobVersion, group: str, task: str) -> set[str]:
    own = (each for each in draft.relevant[version.job] if each.live and each.group == group)
    alike = (a for a in own if draft.versions[a.job_index].hashes[group] == version.hashes[group])
    return {
        a.observed.tasks[task].image_digest
        for a in alike
        if a.observed.tasks and task in a.observed.tasks
    } - {""}


def _record(draft: Draft, version: JobVersion, group: str, task: str, digest: str) -> None:
    def digest_for(its_group: Group, its_task: Task, _: str) -> str | None:
        return digest if (its_group.name, its_task.name) == (group, task) else None

    for each in draft.history(version.job):
        if each.hashes.get(group) == version.hashes[group]:
            draft.update(draft.versions, each, spec=with_pins(each.spec, digest_for))
