"""What must be provided before a job or a stack runs, and what could never be."""

import posixpath
import shlex
from collections.abc import Iterator

from roost.cli.check.nodes import ENGINE_SOCKET, PlainNode
from roost.formats.compose import Project
from roost.formats.compose.translate import Stack, externals
from roost.formats.templates import TemplateError, parse
from roost.formats.templates.awaited import Awaited, awaited
from roost.model.container.fields import Fields
from roost.model.container.mounts import read_mounts
from roost.model.hints import suggested
from roost.model.job import Group, Job, Task, Template
from roost.model.problem import DocumentPath, Problem, quoted
from roost.model.stack import SERVICE_META
from roost.model.variable import own_paths

_NO_SOCKET = (
    "mounts the socket of a container engine, but Roost's nodes run none. Remove the mount, and"
    " point the program at Roost's API as it would be at Nomad's"
)


def job_needs(job: Job) -> Iterator[Problem]:
    if job.namespace != "default":
        yield Problem(_to_make("namespace", job.namespace, "namespace apply"), ("Namespace",))
    if job.node_pool not in ("default", "all"):
        need = _to_make("node pool", job.node_pool, "node pool apply")
        yield Problem(f"{need}, and a node in it", ("NodePool",))
    node = PlainNode()
    for path, group in _groups(job):
        for need in (*node.lacks(job, group), *_in_cluster(job, group)):
            yield Problem(f"group {quoted(group.name)}: {need}", path)
        for number, task in enumerate(group.tasks):
            for index, template in enumerate(task.templates):
                for need in dict.fromkeys(_template_needs(job, group, template)):
                    place = (*path, "Tasks", number, "Templates", index)
                    yield Problem(f"task {quoted(task.name)}: {need}", place)


def job_obstacles(job: Job) -> Iterator[Problem]:
    """A server accepts a job that has these, but it would not work."""
    node = PlainNode()
    for path, group in _groups(job):
        for complaint in node.never_meets(job, group):
            yield Problem(f"group {quoted(group.name)}: {complaint}", path)
        for number, task in enumerate(group.tasks):
            if _mounts_engine(task):
                yield Problem(f"task {quoted(task.name)}: {_NO_SOCKET}", (*path, "Tasks", number))
            for index in _unsupplied_templates(group, task):
                yield Problem(
                    f"task {quoted(task.name)}: a template's source is read from the task's folder,"
                    " and no artifact puts it there; give its text with data = file(...)",
                    (*path, "Tasks", number, "Templates", index),
                )


def stack_needs(project: Project, stack: Stack) -> Iterator[Problem]:
    if unset := project.unset_variables:
        yield Problem(f"a value for {', '.join(unset)}, in the environment or in .env")
    node = PlainNode()
    for job in stack.drafts:
        place = project.place_of(("services", job.meta[SERVICE_META]))
        yield from map(place.problem, node.lacks(job, job.groups[0]))
    for kind, things in (("network", stack.networks), ("volume", stack.volumes)):
        for each in (each for each in things if each.external):
            yield each.place.problem(_to_make(f"external {kind}", each.name, f"{kind} create"))
    for kind, name in externals(project):
        need = _to_make(f"external {kind}", name, f"{kind} create", "FILE")
        yield project.place_of((f"{kind}s", name)).problem(need)
    yield from stack.needs


def stack_obstacles(project: Project, stack: Stack) -> Iterator[Problem]:
    """Beyond the translation's own errors, which a stack with jobs has none of."""
    for job in stack.jobs:
        if _mounts_engine(job.groups[0].tasks[0]):
            yield project.place_of(("services", job.meta[SERVICE_META])).problem(_NO_SOCKET)


def _groups(job: Job) -> Iterator[tuple[DocumentPath, Group]]:
    return ((("TaskGroups", number), group) for number, group in enumerate(job.groups))


def _to_make(kind: str, name: str, command: str, *more: str, namespace: str = "default") -> str:
    return f"the {kind} {quoted(name)}: `{suggested(command, namespace, name, *more)}`"


def _in_cluster(job: Job, group: Group) -> Iterator[str]:
    for name in group.overlays:
        yield _to_make("network", name, "network create", namespace=job.namespace)
    for each in group.volumes.values():
        if each.type == "host" and not each.provision:
            name = each.volume_name(0)
            more = ", and one for each further slot" if each.per_alloc and group.count > 1 else ""
            made = _to_make("host volume", name, "volume create", namespace=job.namespace)
            yield f"{made}, or a node started with --host-volume {shlex.quote(name)}=PATH{more}"
    for other in sorted({each.job for each in group.depends_on if each.required} - {job.id}):
        yield f"the job {quoted(other)}, which it depends on"


def _mounts_engine(task: Task) -> bool:
    """Where a host volume leads, only its node knows, but the place of its mount tells."""
    mounts = read_mounts(Fields(task.config, is_filled=False)) if task.runs_image else ()
    paths = [each.destination for each in task.volume_mounts]
    paths += [path for each in mounts if each.kind == "host" for path in (each.source, each.target)]
    return any(map(ENGINE_SOCKET.search, paths))


def _unsupplied_templates(group: Group, task: Task) -> list[int]:
    """Another task, or another template, might write the file."""
    if task.artifacts or task.dispatch_payload or len(group.tasks) > 1:
        return []
    written = {posixpath.basename(each.destination) for each in task.templates if each.data}
    return [
        index
        for index, each in enumerate(task.templates)
        if each.source and not each.data and posixpath.basename(each.source) not in written
    ]


def _template_needs(job: Job, group: Group, template: Template) -> Iterator[str]:
    try:
        program = parse(template.data, template.left_delimiter, template.right_delimiter)
    except TemplateError:  # The review tells of it.
        return
    found = list(awaited(program))
    if keys := dict.fromkeys(_named(each) for each in found if each.kind in ("key", "keys")):
        yield (
            f"Consul's {'key' if len(keys) == 1 else 'keys'} {', '.join(keys)}, "
            f"in the variable nomad/jobs/{job.id}; the task waits until then"
        )
    readable = own_paths(job.id, group.name, (each.name for each in group.tasks))
    for each in (each for each in found if each.kind in ("variable", "variables")):
        path = (each.name or "").partition("@")[0].strip("/")
        is_foreign = path and path not in readable
        policy = ", and a policy that lets the job read it" if is_foreign else ""
        yield f"the variable {_named(each)}{policy}"


def _named(awaited: Awaited) -> str:
    if awaited.name is None:
        return f"named at the template's line {awaited.line}"
    is_prefix = awaited.kind in ("keys", "variables")
    return quoted(f"{awaited.name.rstrip('/')}/*" if is_prefix else awaited.name)
