"""In place, or replace: which live allocations cannot simply be told of a new version."""

from collections.abc import Iterable

from roost.core.place.placer import misplaced
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.registration import JobVersion


def same_tasks(work: Workspace, allocation: Allocation, version: JobVersion) -> bool:
    group = allocation.group
    return work.versions[allocation.job_index].hashes[group] == version.hashes[group]


def find_outdated(
    work: Workspace, version: JobVersion, group: str, current: Iterable[Allocation]
) -> set[str]:
    """The ids of those whose tasks changed, or whose node the new version rules out."""
    older = [each for each in current if each.job_index != version.create_index and each.live]
    outdated = {each.id for each in older if not same_tasks(work, each, version)}
    if candidates := [each for each in older if each.id not in outdated]:
        outdated |= misplaced(work, version, group, candidates)
    return outdated
