"""How the paths that a project binds stand in the cluster, which decides what a deploy sends."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from roost.api.views import Json
from roost.model.allowances import PROJECT_FILES, Need, lies_in
from roost.model.binds import mounts_of, project_source
from roost.model.stack import STACK_META
from roost.model.volume import KEPT
from roost.state.committed import Committed

Found = Mapping[str, Sequence[str]]  # By node: the paths that hold data there.


class BindsOfStack:
    """A `source` is a path from the project's folder."""

    def __init__(self, state: Committed, namespace: str, stack: str, folder: str) -> None:
        self._state, self._namespace, self._stack, self._folder = state, namespace, stack, folder
        versions = (state.versions[each.job_index] for each in state.jobs)
        self._mounts = [
            (version.job, mount)
            for version in versions
            if (version.spec.namespace, version.spec.meta.get(STACK_META)) == (namespace, stack)
            for group in version.spec.groups
            for mount in mounts_of(group)
        ]

    def paths_on_nodes(self, source: str) -> tuple[str, str]:
        """At the project's own path, and among the data that nodes keep for projects."""
        own = posixpath.normpath(posixpath.join(self._folder, source))
        return own, f"{KEPT}{self._namespace}/{project_source(self._stack, source)}"

    def view(self, source: str, targets: Sequence[str], found: Found) -> Json:
        state, (own, kept) = self._state, self.paths_on_nodes(source)
        name = project_source(self._stack, source)
        users = {job: m for job, m in self._mounts if m.is_kept and m.source == name}
        running = {a.node_id for j in users for a in state.allocations_of_job[j] if not a.ended}
        claimed = self._claimed_on(name)
        written = {node_id for node_id, paths in found.items() if kept in paths}
        is_found = any(own in paths for paths in found.values())
        host_path = self._in_use(source, targets) or (own if is_found else "")
        concerned = running | claimed if users or claimed else self._may_have(own)
        return {
            "HostPath": "" if users or claimed or written else host_path,
            "Content": next((each.content for each in users.values()), None),
            "WrittenOn": self._names(written),
            "Follows": not written or bool(running - written),
            "Kept": bool(users or claimed),  # By the records alone, whoever has answered.
            "SilentNodes": self._names(concerned - found.keys()),
        }

    def _claimed_on(self, name: str) -> set[str]:
        """The nodes with a claim on it or a folder around it, unless the stack uses a copy now."""
        if any(m.source == name and m.kind == "project" and not m.is_kept for _, m in self._mounts):
            return set()
        paths = (KEPT + str(each) for each in (PurePosixPath(name), *PurePosixPath(name).parents))
        claims = self._state.binds_of_path
        return {each.bind_node_id for path in paths for each in claims[self._namespace, path]}

    def _may_have(self, host_path: str) -> set[str]:
        """The nodes that would look for data there, and that are expected to answer."""
        need = Need("host-path", host_path)
        return {
            node.id
            for node in self._state.nodes
            if node.status == "ready" and PROJECT_FILES in node.fingerprint.attributes
            if any(each.allowances.meet(need) for each in node.fingerprint.drivers.values())
        }

    def _names(self, node_ids: set[str]) -> list[str]:
        return sorted(node.name for id in node_ids if (node := self._state.nodes.get(id)))

    def _in_use(self, source: str, targets: Sequence[str]) -> str:
        """The nodes' path that holds its data, if a stack binds one or has claimed one."""
        own = self.paths_on_nodes(source)[0]
        bound = [mount for _, mount in self._mounts if mount.kind == "host"]
        for mount in bound:  # The project may have been deployed from another folder.
            if mount.target in targets and mount.source.endswith(f"/{source}"):
                return mount.source
        written = [each.source for each in bound if not each.read_only]
        written += [c.source for c in self._state.claims if c.job.startswith(f"{self._namespace}/")]
        inside = [each for each in written if lies_in(each, (self._folder,))]
        overlaps = any(lies_in(each, (own,)) or lies_in(own, (each,)) for each in inside)
        return own if overlaps or any(each.source == own for each in bound) else ""
