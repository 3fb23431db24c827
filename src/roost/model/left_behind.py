"""What a job file's replicas write on a node and, as in Nomad, do not take along when they move."""

from collections.abc import Iterator, Mapping

from roost.model.binds import binds_of, is_shared, mounts_of, tying_binds, written_paths
from roost.model.job import Group, Job
from roost.model.problem import Problem, quoted

_EQUALS = ("=", "==", "is")
_ONE_NODE = ("${node.unique.", "${attr.unique.")


def untied_mounts(job: Job, group: Group, shared_paths: Mapping[str, bool]) -> dict[str, str]:
    """The paths and Docker volumes that it writes and that placement does not follow, in words."""
    paths = [] if tying_binds(job, group) else written_paths(binds_of(group))
    found = {each: f"path {quoted(each)}" for each in paths if not is_shared(shared_paths, each)}
    for mount in mounts_of(group):
        if mount.kind == "volume" and mount.source and not mount.read_only:
            found[mount.source] = f"Docker volume {quoted(mount.source)}"
    return found


def left_behind(job: Job) -> Iterator[Problem]:
    for index, group in enumerate(job.groups):
        mounts = untied_mounts(job, group, {}).values()
        if mounts and not (job.on_every_node or _stays(job, group)):
            yield Problem(
                f"group {quoted(group.name)} writes to its node's {' and '.join(mounts)}. If it "
                "moves, as at a drain, that data stays behind and it starts without it; a volume "
                "block with provision or sticky keeps it beside its data",
                ("TaskGroups", index),
            )


def _stays(job: Job, group: Group) -> bool:
    of_tasks = (each for task in group.tasks for each in task.constraints)
    rules = (*job.constraints, *group.constraints, *of_tasks)
    is_pinned = any(r.attribute.startswith(_ONE_NODE) and r.operator in _EQUALS for r in rules)
    return is_pinned or any(each.is_sticky for each in group.volumes.values())
