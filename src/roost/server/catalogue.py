"""The service catalogue, derived from what allocations report."""

from typing import NamedTuple

from roost.model.allocation import Allocation
from roost.model.catalogue import ServiceInstance
from roost.model.registration import split_job_key


class Entry(NamedTuple):
    allocation: Allocation
    service: ServiceInstance

    @property
    def id(self) -> str:
        return self.service.id

    @property
    def namespace(self) -> str:
        return split_job_key(self.allocation.job)[0]

    @property
    def tags(self) -> tuple[str, ...]:
        return (self.allocation.canary and self.service.canary_tags) or self.service.tags

    @property
    def meta(self) -> dict[str, str]:
        return (self.allocation.canary and self.service.canary_meta) or self.service.meta


def entries_of(allocation: Allocation | None) -> list[Entry]:
    return [Entry(allocation, each) for each in allocation.listed_services] if allocation else []


def changed_entries(
    old: Allocation | None, new: Allocation | None
) -> tuple[list[Entry], list[Entry]]:
    """Those that are new or different after a change to an allocation, and those that are gone."""
    if not ((old and old.observed.services) or (new and new.observed.services)):
        return [], []
    before = {(each.service.name, each.id): each for each in entries_of(old)}
    changed = []
    for entry in entries_of(new):
        was = before.pop((entry.service.name, entry.id), None)
        if not was or (was.service, was.tags, was.meta) != (entry.service, entry.tags, entry.meta):
            changed.append(entry)
    return changed, list(before.values())
