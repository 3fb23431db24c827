"""Drops the content of projects' files once nothing that is kept could run with it."""

from collections.abc import Iterable, Iterator

from roost.core.controllers.base import Changes, SimpleController
from roost.model.binds import contents_of
from roost.model.record import MINUTE
from roost.model.variable import variable_key

GRACE_NS = 10 * MINUTE  # From an upload to the deploy that uses it.
_ALL = "all"  # Manifests share chunks, so one pass judges them together.


class Contents(SimpleController):
    name = "contents"

    def keys(self) -> Iterable[str]:
        return [_ALL] if self.work.contents else []

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        if not work.contents:
            return []
        drops = any(
            new is None for _, new in (*changes[work.versions], *changes[work.stack_revisions])
        )
        return [_ALL] if drops or changes[work.contents] else []

    def settle(self, key: str) -> int | None:
        work, used = self.work, set(self._used())
        unused = [each for each in work.contents if each.key not in used]
        fresh = [each for each in unused if work.now_ns < each.create_ns + GRACE_NS]
        kept = used | {each.key for each in fresh}
        for manifest in [each for each in work.contents if each.key in kept]:
            kept.update(variable_key(manifest.namespace, each) for each in manifest.chunks)
        for each in unused:
            if each.key not in kept:
                work.delete(work.contents, each)
        return min((each.create_ns + GRACE_NS for each in fresh), default=None)

    def _used(self) -> Iterator[str]:
        of_stacks = (job for each in self.work.stack_revisions for job in each.spec.jobs)
        for job in (*(version.spec for version in self.work.versions), *of_stacks):
            for group in job.groups:
                yield from (variable_key(job.namespace, each) for each in contents_of(group))
