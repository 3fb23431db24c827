"""A task's environment variables, with Nomad's names.

Later layers win: the few that it inherits from the agent, the NOMAD_ ones, and the task's
`env`. Nomad turns hyphens into underscores in some families of names, and not in others.
"""

import re
from collections.abc import Callable, Iterator, Mapping

from roost.host.child_environment import child_environment
from roost.model.job import Task
from roost.model.network import address_text
from roost.model.node import Fingerprint
from roost.model.resources import PortLease
from roost.node.config import NodeConfig
from roost.node.tasks.folders import TaskFolders
from roost.node.tasks.interpolation import Scope
from roost.runner.events import Probe, StartRun
from roost.runner.records import AllocationRecord

_TASK_VARIABLES = (
    "NOMAD_CPU_LIMIT",
    "NOMAD_MEMORY_LIMIT",
    "NOMAD_MEMORY_MAX_LIMIT",
    "NOMAD_SECRETS_DIR",
    "NOMAD_TASK_DIR",
    "NOMAD_TASK_NAME",
)
_UNHYPHENATED = ("NOMAD_ADDR_", "NOMAD_HOST_PORT_", "NOMAD_IP_", "NOMAD_PORT_")
_NOT_IN_META_NAME = re.compile(r"[^A-Za-z0-9_.]")
# A shorter token, such as "dev", is found by chance in variables that tasks need.
_DISTINCTIVE_TOKEN_LENGTH = 12


def inherited_by_tasks(config: NodeConfig, environ: Mapping[str, str]) -> dict[str, str]:
    """The usual variables and those that the operator adds, but for any that holds a token."""
    tokens = (config.token, config.join.secret if config.join else "")
    distinctive = [each for each in tokens if len(each) >= _DISTINCTIVE_TOKEN_LENGTH]
    return {
        name: value
        for name, value in child_environment(*config.pass_env, environ=environ).items()
        if not any(token in value for token in distinctive)
    }


def task_environment(
    start: StartRun, node: Fingerprint, folders: TaskFolders, inherited: Mapping[str, str]
) -> dict[str, str]:
    own = _identity(start, node, folders)
    for lease in (*start.assignment.ports, *start.assignment.published):
        own.update(_port(lease, start.task, lease.address or node.address))
        if start.address and start.job.groups[0].declares_namespace and not lease.task:
            own.update(_inner_port(lease, address_text(start.address)))
    for volume in (each for each in start.assignment.volumes if not each.is_of_project):
        # A shell can read no name with a hyphen.
        own.setdefault(f"ROOST_VOLUME_{volume.request.replace('-', '_')}", volume.path)
        own[f"ROOST_VOLUME_{volume.request}"] = volume.path
    scope = Scope(node, {**inherited, **own})
    written = {f"NOMAD_META_{scope.fill_known(key)}": value for key, value in _meta(start).items()}
    for name, value in _filled(written, scope).items():
        own[name.upper()] = own[name] = value
    cleaned = {_cleaned(name): value for name, value in own.items()}
    given = _filled(start.task.env, Scope(node, {**inherited, **own, **cleaned}))
    return {**inherited, **cleaned, **given}


def service_scope(
    about: AllocationRecord | Probe | StartRun,
    task: str,
    node: Fingerprint,
    folders_of: Callable[[str, str], TaskFolders],
) -> Scope:
    """What a service's settings may refer to. A group's sees nothing that is one task's own."""
    group = about.job.groups[0]
    spec = group.task(task) or Task(name=group.tasks[0].name)
    start = StartRun("", about.assignment, about.job, spec, address=about.address)
    # Without the agent's own variables, which a check could otherwise send anywhere.
    env = task_environment(start, node, folders_of(about.assignment.id, spec.name), {})
    return Scope(node, {k: v for k, v in env.items() if task or k not in _TASK_VARIABLES})


def _meta(start: StartRun) -> dict[str, str]:
    """An optional key that the dispatch left out is empty."""
    job = start.job
    optional = job.parameterized.meta_optional if job.parameterized else ()
    return dict.fromkeys(optional, "") | job.meta | job.groups[0].meta | start.task.meta


def _filled(written: Mapping[str, str], scope: Scope) -> dict[str, str]:
    """A value may also refer to another of them, if the scope alone completes that one."""
    alone = {name: scope.fill_known(value) for name, value in written.items()}
    complete = {name: value for name, value in alone.items() if "${" not in value}
    wider = Scope(scope.node, {**complete, **scope.variables})
    return {name: wider.fill_known(value) for name, value in written.items()}


def _cleaned(name: str) -> str:
    if name.startswith("NOMAD_META_"):
        return _NOT_IN_META_NAME.sub("_", name)
    return name.replace("-", "_") if name.startswith(_UNHYPHENATED) else name


def _identity(start: StartRun, node: Fingerprint, folders: TaskFolders) -> dict[str, str]:
    job, assignment, task = start.job, start.assignment, start.task
    parent = {"NOMAD_JOB_PARENT_ID": job.parent_id} if job.parent_id else {}
    most_mb = task.resources.memory_max_mb
    memory_max = {"NOMAD_MEMORY_MAX_LIMIT": str(most_mb)} if most_mb > 0 else {}
    return {
        **parent,
        **memory_max,
        "NOMAD_ALLOC_DIR": str(folders.shared),
        "NOMAD_ALLOC_ID": assignment.id,
        "NOMAD_ALLOC_INDEX": str(assignment.slot),
        "NOMAD_ALLOC_NAME": f"{job.id}.{assignment.group}[{assignment.slot}]",
        "NOMAD_CPU_LIMIT": str(task.resources.cpu),
        "NOMAD_DC": node.datacenter,
        "NOMAD_GROUP_NAME": assignment.group,
        "NOMAD_JOB_ID": job.id,
        "NOMAD_JOB_NAME": job.name,
        "NOMAD_MEMORY_LIMIT": str(task.resources.memory_mb),
        "NOMAD_NAMESPACE": job.namespace,
        "NOMAD_REGION": job.region,
        "NOMAD_SECRETS_DIR": str(folders.secrets),
        "NOMAD_SHORT_ALLOC_ID": assignment.id[:8],
        "NOMAD_TASK_DIR": str(folders.local),
        "NOMAD_TASK_NAME": task.name,
        "ROOST_REPLICA": str(assignment.slot + 1),
    }


def _port(lease: PortLease, task: Task, ip: str) -> Iterator[tuple[str, str]]:
    address = f"[{ip}]:{lease.value}" if ":" in ip else f"{ip}:{lease.value}"
    label = lease.label if lease.task in ("", task.name) else f"{lease.task}_{lease.label}"
    yield f"NOMAD_IP_{label}", ip
    yield f"NOMAD_ADDR_{label}", address
    is_mapped = not lease.task or (lease.task == task.name and task.wants_bridge)
    yield f"NOMAD_PORT_{label}", str(lease.inside if is_mapped else lease.value)
    if lease.task == task.name:
        yield f"NOMAD_HOST_PORT_{label}", str(lease.value)
        yield f"NOMAD_IPv{6 if ':' in ip else 4}_{label}", ip
    elif not lease.task:
        yield f"NOMAD_HOST_IP_{label}", ip
        yield f"NOMAD_HOST_ADDR_{label}", address
        yield f"NOMAD_HOST_PORT_{label}", str(lease.value)
        yield f"NOMAD_ALLOC_PORT_{label}", str(lease.inside)


def _inner_port(lease: PortLease, ip: str) -> Iterator[tuple[str, str]]:
    yield f"NOMAD_ALLOC_INTERFACE_{lease.label}", "eth0"
    yield f"NOMAD_ALLOC_IP_{lease.label}", ip
    yield f"NOMAD_ALLOC_ADDR_{lease.label}", f"{ip}:{lease.inside}"
