"""From a project to a stack: one job for each service, with one group and one task."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from roost.formats.compose.project import Project
from roost.formats.compose.translate import container, placement, resources
from roost.formats.compose.translate.backups import backup
from roost.formats.compose.translate.bind_sources import bind_sources
from roost.formats.compose.translate.builds import TAKES_PROJECTS
from roost.formats.compose.translate.catalogue import catalogue_entry
from roost.formats.compose.translate.dependencies import dependencies, in_order
from roost.formats.compose.translate.files import Files, files
from roost.formats.compose.translate.guests import guests_of, host_of, with_guest
from roost.formats.compose.translate.keys import check_keys
from roost.formats.compose.translate.names import job_id, task_name
from roost.formats.compose.translate.networks import Networking, networking
from roost.formats.compose.translate.part import Part, Report
from roost.formats.compose.translate.ports import check_ingress_is_not_shared
from roost.formats.compose.translate.project_binds import ProjectBinds
from roost.formats.compose.translate.restarts import on_unhealthy, restarts
from roost.formats.compose.translate.review import reviewed
from roost.formats.compose.translate.stack import (
    Secrets,
    Stack,
    StackNetwork,
    StackVolume,
)
from roost.formats.compose.translate.updates import strategies
from roost.formats.compose.translate.volumes import Storage, storage, volumes_of_each_node
from roost.model.container.settings import HOOKS
from roost.model.job import Group, Job, RestartPolicy, Task
from roost.model.record import SECOND
from roost.model.stack import SERVICE_META, STACK_META

_GRACE_NS = 10 * SECOND

_Named = TypeVar("_Named", StackNetwork, StackVolume)


class _Needs(NamedTuple):
    networking: Networking
    storage: Storage
    files: Files


def translate(
    project: Project, secrets: Secrets | None = None, binds: ProjectBinds | None = None
) -> Stack:
    """Equal projects give equal stacks. Without `secrets`, a stack is only good to look at."""
    binds = binds or ProjectBinds(project)
    report = Report(project)
    check_keys(report.root)
    services = report.root["services"]
    per_node = volumes_of_each_node(services)
    needs = {
        each.name: _Needs(networking(each), storage(each, per_node, binds), files(each, secrets))
        for each in services
    }
    hosts = [each for each in services if host_of(each).name == each.name]
    drafts = {each.name: _job(each, needs[each.name]) for each in hosts}
    for host, guest in ((each, guest) for each in hosts for guest in guests_of(each)):
        drafts[host.name] = with_guest(drafts[host.name], _job(guest, needs[guest.name]), guest)
    ports = [(each, port) for each in hosts for _, port in drafts[each.name].groups[0].ports]
    check_ingress_is_not_shared(ports)
    # The review would only repeat, less clearly, what is known to be wrong with a service.
    is_sound = not (report.errors.concern(("networks",)) or report.errors.concern(("volumes",)))
    sound = [each for each in hosts if is_sound and not report.errors.concern(each.path)]
    jobs = {each.name: job for each in sound if (job := reviewed(drafts[each.name], each))}
    ordered = in_order(jobs, services)
    errors = report.errors.problems()
    variables = {each.path: each for n in needs.values() for each in n.files.variables}
    return Stack(
        name=project.name,
        jobs=() if errors else ordered,
        networks=_distinct(each for n in needs.values() for each in n.networking.joined),
        volumes=_distinct(each for n in needs.values() for each in n.storage.volumes),
        variables=tuple(variables.values()),
        errors=errors,
        warnings=report.warnings.problems(),
        needs=report.needs.problems(),
        drafts=tuple(drafts.values()),
    )


def _distinct(things: Iterable[_Named]) -> tuple[_Named, ...]:
    by_name = {each.name: each for each in things}
    return tuple(by_name[name] for name in sorted(by_name))


def _job(service: Part, needs: _Needs) -> Job:
    return Job(
        id=job_id(service.stack, service.name),
        type=placement.job_type(service),
        meta={STACK_META: service.stack, SERVICE_META: service.name},
        groups=(_group(service, needs),),
    )


def _group(service: Part, needs: _Needs) -> Group:
    restart, reschedule, may_finish = restarts(service)
    update, rollback = strategies(service)
    task = _task(service, needs, restart)
    # The disk holds what the image declares as volumes, and goes to one allocation at a time.
    stops_first = all(each.order == "stop-first" for each in (update, rollback) if each)
    return Group(
        name=service.name,
        count=placement.replicas(service),
        tasks=(task,),
        constraints=placement.constraints(service),
        spreads=placement.spreads(service),
        networks=needs.networking.blocks,
        services=(catalogue_entry(service, needs.networking.blocks),),
        volumes=needs.storage.requests,
        ephemeral_disk=resources.disk(task.logs, sticky=stops_first),
        restart=restart,
        reschedule=reschedule,
        update=update,
        rollback=rollback,
        depends_on=dependencies(service),
        backup=backup(service),
        may_finish=may_finish,
    )


def _task(service: Part, needs: _Needs, restart: RestartPolicy) -> Task:
    mounts = needs.storage.driver_mounts + needs.files.driver_mounts
    config = container.container_settings(service) | needs.networking.settings
    env, rendered_env = container.environment(service)
    carried = {each["target"] for each in mounts if each["type"] == "project"}
    has_new_mount = any(each["type"] in ("project", "docker-api") for each in mounts)
    has_subpath = any(each.subpath for each in needs.storage.mounts)
    return Task(
        name=task_name(service),
        driver="docker",
        user=service["user"].text,
        config=config | ({"mount": mounts} if mounts else {}),
        env=env,
        resources=resources.resources(service),
        constraints=(TAKES_PROJECTS,)
        if has_new_mount or has_subpath or config.keys() & HOOKS
        else (),
        restart=restart,
        logs=resources.logs(service),
        kill_signal=container.stop_signal(service["stop_signal"]),
        kill_timeout_ns=service["stop_grace_period"].duration_ns(_GRACE_NS),
        templates=(*needs.files.templates, *rendered_env),
        volume_mounts=tuple(needs.storage.mounts),
        on_unhealthy=on_unhealthy(service),
        bind_sources=bind_sources(service, carried),
    )
