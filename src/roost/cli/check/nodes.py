"""What a job asks of a node beyond what `roost node` gives with no flags, run as root on Linux.

Placement's own filters are put to such a node, so the two cannot come to disagree.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress

from roost.core.place.constraints import Filter, filters, in_datacenters
from roost.core.place.matrix import NodeMatrix
from roost.model.allowances import PROJECT_FILES
from roost.model.container.needs import needs_as_written
from roost.model.job import Group, Job
from roost.model.job.task import IMAGE_DRIVERS
from roost.model.node import DriverStatus, Fingerprint, Node
from roost.model.resources import Resources
from roost.state.draft import Draft
from roost.state.tables import Tables

ENGINE_SOCKET = re.compile(r"/(docker|podman|containerd)\.sock(:ro)?$")
_DRIVERS = (*IMAGE_DRIVERS, "exec")
_PLAIN_NODE = Fingerprint(
    id="",
    name="",
    datacenter="dc1",
    address="",
    capacity=Resources(0, 0, 0),
    drivers=dict.fromkeys(_DRIVERS, DriverStatus(True, True, "")),
    # The others differ from one machine to the next.
    attributes={"kernel.name": "linux"}
    | {f"driver.{name}": "1" for name in _DRIVERS}
    | {PROJECT_FILES: "true"},
    meta={},
    bridge=True,
    overlay=True,
)
_SET_BY = {"meta.": "--meta", "node.class": "--node-class", "node.unique.name": "--name"}
# What a node's fingerprint can have, by how the names begin.
ATTRIBUTES = (
    *("cpu.", "kernel.", "memory.", "os.", "driver.", "nomad.version", "roost.version"),
    *("unique.hostname", "unique.network.ip-address", "unique.storage."),
)
_FOREIGN_ATTRIBUTE = re.compile(rf"\$\{{attr\.(?!{'|'.join(map(re.escape, ATTRIBUTES))})[^}}]*\}}")


class PlainNode:
    def __init__(self) -> None:
        draft = Draft(Tables())
        self._matrix = NodeMatrix(draft)
        node = Node(
            id="", fingerprint=_PLAIN_NODE, status="ready", status_changed_ns=0, **draft.birth()
        )
        draft.put(draft.nodes, node)
        self._matrix.refresh()

    def lacks(self, job: Job, group: Group) -> Iterator[str]:
        """Each is a thing to provide, such as "a node started with --enable-raw-exec"."""
        refusals = list(self._refusals(job, group))
        flags = [*self._datacenter(job), *(each.flag for each in refusals if each.flag)]
        flags += _flags_for_references(group)
        # No flag would make a socket appear.
        if flags := [each for each in dict.fromkeys(flags) if not ENGINE_SOCKET.search(each)]:
            yield f"a node started with {' '.join(flags)}"
        for rule in (each.rule for each in refusals if not each.flag):
            if rule == "missing driver java":
                yield "a node that has Java"
            elif not rule.startswith("missing driver ") and not _why_never(rule):
                yield f"a node that meets the rule {rule}{_set_by(rule)}"
        for each in (*job.constraints, *group.constraints):
            if each.operator == "distinct_property" and each.attribute.startswith("${meta."):
                yield f"nodes that have {each.attribute}{_set_by(each.attribute)}"

    def never_meets(self, job: Job, group: Group) -> Iterator[str]:
        """Complaints of the constraints that no flag or machine would satisfy."""
        for each in self._refusals(job, group):
            if cause := _why_never(each.rule):
                yield f"no node meets the constraint {each.rule}, since {cause}"

    def _refusals(self, job: Job, group: Group) -> Iterator[Filter]:
        with suppress(ValueError):  # A constraint has no such operator, as the review will say.
            yield from (each for each in filters(self._matrix, job, group) if not each.admits[0])

    def _datacenter(self, job: Job) -> Iterator[str]:
        if job.datacenters and not in_datacenters(self._matrix, job)[0]:
            yield f"--datacenter {shlex.quote(job.datacenters[0].replace('*', '1'))}"


def _why_never(rule: str) -> str:
    if found := _FOREIGN_ATTRIBUTE.search(rule):
        return f"none has {found[0]}"
    return "all run Linux" if rule.startswith("${attr.kernel.name}") else ""


def _set_by(rule: str) -> str:
    return next((f" (see {flag})" for name, flag in _SET_BY.items() if f"${{{name}" in rule), "")


def _flags_for_references(group: Group) -> Iterator[str]:
    """Placement leaves a path with a reference to the node. The folder above covers it."""
    for need in (each for task in group.tasks for each in needs_as_written(task)):
        before, reference, _ = need.what.partition("${")
        if reference:
            yield need._replace(what=posixpath.dirname(before)).flag
