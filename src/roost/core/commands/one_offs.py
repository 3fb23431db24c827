"""The containers of `roost stack run`. Each lasts for as long as its caller's connection."""

from msgspec.structs import replace

from roost.core import children
from roost.core.commands import jobs
from roost.core.workspace import Workspace
from roost.model.commands import BeginOneOff, NotFound, Receipt, StopJob
from roost.model.container.settings import HOOKS
from roost.model.job import Constraint, Group, ReschedulePolicy, RestartPolicy, Task
from roost.model.problem import quoted
from roost.model.registration import JobVersion

_ONCE = RestartPolicy(attempts=0, mode="fail")


def begin(work: Workspace, command: BeginOneOff) -> Receipt:
    service = jobs.current_version(work, command.job)
    group = service.spec.groups[0]
    if (task := group.task(command.task)) is None or not task.runs_image:
        raise NotFound(f"the service has no container {quoted(command.task)}")
    changes = {"type": "batch", "stop": False, "groups": (_group(work, service, group, task),)}
    child, _ = children.launch(work, service, f"run-{command.suffix}", "job-register", **changes)
    return Receipt(work.index, job=child.job)


def end_all(work: Workspace) -> None:
    """For a new leader, since their callers were connected to the last."""
    launches = (each for each in work.jobs if each.parent)
    for each in [each for each in launches if work.versions[each.job_index].spec.is_one_off]:
        jobs.stop(work, StopJob(each.job, purge=True))


def _group(work: Workspace, service: JobVersion, group: Group, task: Task) -> Group:
    # A volume that is one replica's alone is left out, as Compose leaves out anonymous ones.
    volumes = {name: each for name, each in group.volumes.items() if each.is_shared}
    config = {key: value for key, value in task.config.items() if key not in (*HOOKS, "tty")}
    own = replace(
        task,
        config=config | {"healthcheck": {"disable": True}, "init": True},
        restart=_ONCE,
        services=(),
        lifecycle=None,
        kill_signal="SIGKILL",
        volume_mounts=tuple(each for each in task.volume_mounts if each.volume in volumes),
    )
    private = (
        replace(e, reserved_ports=(), dynamic_ports=(), aliases=(), address="")
        for e in group.networks
    )
    return Group(
        name=group.name,
        tasks=(own,),
        constraints=(*group.constraints, *_beside_its_data(work, service, group)),
        networks=tuple(private),
        volumes={name: replace(each, sticky=False) for name, each in volumes.items()},
        ephemeral_disk=replace(group.ephemeral_disk, sticky=False, migrate=False),
        restart=_ONCE,
        reschedule=ReschedulePolicy(attempts=0, unlimited=False),
    )


def _beside_its_data(work: Workspace, service: JobVersion, group: Group) -> list[Constraint]:
    """Other nodes may have volumes of the same names, with other data."""
    claims = work.claims_of_slot[service.job, group.name, 0]
    node_ids = sorted({work.volumes[each.volume_id].node_id for each in claims if each.volume_id})
    return [Constraint(attribute="${node.unique.id}", operator="=", value=e) for e in node_ids[:1]]
