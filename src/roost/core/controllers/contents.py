"""Drops the content of projects' files, and built images, once nothing kept could run with them."""

from collections.abc import Iterable, Iterator

from roost.core.controllers.base import Changes, SimpleController
from roost.core.workspace import Workspace
from roost.model import built_image
from roost.model.binds import contents_of
from roost.model.built_image import built_ids, image_key
from roost.model.job import Group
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
        return [_ALL] if _drops_a_job(work, changes) or changes[work.contents] else []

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
        for space, group in _kept_groups(self.work):
            yield from (variable_key(space, each) for each in contents_of(group))


class BuiltImages(SimpleController):
    name = "built images"

    def keys(self) -> Iterable[str]:
        return [_ALL] if self.work.images else []

    def woken_by(self, changes: Changes) -> Iterable[str]:
        work = self.work
        has_news = work.images and (_drops_a_job(work, changes) or changes[work.images])
        return [_ALL] if has_news else []

    def settle(self, key: str) -> int | None:
        work = self.work
        used = {image_key(space, id) for space, g in _kept_groups(work) for id in built_ids(g)}
        expiries_ns = []
        for image in [each for each in work.images if each.key not in used]:
            if (expiry_ns := image.uploaded_ns + built_image.GRACE_NS) <= work.now_ns:
                work.delete(work.images, image)
            else:
                expiries_ns.append(expiry_ns)
        return min(expiries_ns, default=None)


def _drops_a_job(work: Workspace, changes: Changes) -> bool:
    return any(new is None for _, new in (*changes[work.versions], *changes[work.stack_revisions]))


def _kept_groups(work: Workspace) -> Iterator[tuple[str, Group]]:
    """Each with its namespace."""
    of_stacks = (job for each in work.stack_revisions for job in each.spec.jobs)
    for job in (*(version.spec for version in work.versions), *of_stacks):
        yield from ((job.namespace, group) for group in job.groups)
