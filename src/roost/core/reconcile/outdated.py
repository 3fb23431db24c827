"""In place, or replace: which live allocations cannot simply be told of a new version."""

from collections.abc import Iterable, Sequence

from roost.core.network.in_place import lacks_a_port
from roost.core.place.constraints import admitted
from roost.core.place.spread_counts import distinct_rules
from roost.core.workspace import Workspace
from roost.model.allocation import Allocation
from roost.model.registration import JobVersion
from roost.state.tables import Tables


def same_tasks(work: Tables, allocation: Allocation, version: JobVersion) -> bool:
    group = allocation.group
    return work.versions[allocation.job_index].hashes[group] == version.hashes[group]


def find_outdated(
    work: Workspace, version: JobVersion, group: str, current: Iterable[Allocation]
) -> set[str]:
    """The ids of those whose tasks changed, or whose node the new version rules out."""
    release = work.versions_of_release(version)
    older = [each for each in current if each.job_index not in release and each.live]
    one_of_each = {each.job_index: each for each in older}
    alike = {index for index, each in one_of_each.items() if same_tasks(work, each, version)}
    outdated = {each.id for each in older if each.job_index not in alike}
    if alike:
        candidates = [each for each in older if each.job_index in alike]
        outdated |= {each.id for each in candidates if lacks_a_port(work, version, each)}
        outdated |= _misplaced(work, version, group, candidates)
    return outdated


def _misplaced(
    work: Workspace, version: JobVersion, name: str, older: Sequence[Allocation]
) -> set[str]:
    """Where a `distinct` rule leaves room for only some of them, the earlier ones stay."""
    matrix, job, group = work.matrix.refresh(), version.spec, version.group(name)
    allowed = admitted(matrix, job, group)
    rules = list(distinct_rules(matrix, job, group))
    for each in work.relevant[version.job] if rules else ():
        if each.live and work.is_current(each) and not each.canary:
            for rule in rules:
                rule.add(matrix.row_of[each.node_id], rule.whole_job or each.group == name)
    found = set()
    for each in older:
        row = matrix.row_of[each.node_id]
        if allowed[row] and all(rule.admits(row) for rule in rules):
            for rule in rules:
                rule.add(row, 1)
        else:
            found.add(each.id)
    return found
