"""What a service waits for, and the order in which a stack's jobs are to be registered."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from roost.formats.compose.translate.guests import host_of
from roost.formats.compose.translate.names import job_id
from roost.formats.compose.translate.part import Part
from roost.model.job import Dependency, Job

_CONDITIONS = {
    "service_started": "started",
    "service_healthy": "healthy",
    "service_completed_successfully": "completed",
}


def dependencies(service: Part) -> tuple[Dependency, ...]:
    # Compose itself adds `restart` to the dependency that a link implies.
    linked = {each.partition(":")[0] for each in service["links"].texts}
    linked.add(service["network_mode"].text.partition(":")[2])
    found, services = {}, service.root["services"]
    for each in service["depends_on"]:
        if (needed := host_of(services[each.name]).name) == host_of(service).name:
            continue
        if each["restart"] and each.name not in linked:
            each["restart"].ignored("a service is not restarted when one that it needs is updated")
        dependency = Dependency(
            job=job_id(service.stack, needed),
            condition=_CONDITIONS[each["condition"].one_of(*_CONDITIONS)],
            required=each["required"].value is not False,
        )
        found[needed] = each.gives(dependency)
    return tuple(found.values())


def in_order(jobs: Mapping[str, Job], services: Part) -> tuple[Job, ...]:
    """Each comes after those that it depends on. `jobs` are by their services' names.

    A new volume is put where the jobs that are known to use it can run. So of the jobs that are
    free to go, one that shares a volume with an earlier one goes first, and then a constrained one.
    """
    names = {job.id: name for name, job in jobs.items()}
    needed = {name: (each.job for each in job.groups[0].depends_on) for name, job in jobs.items()}
    sorter = TopologicalSorter(
        {n: [names[e] for e in ids if e in names] for n, ids in needed.items()}
    )
    try:
        sorter.prepare()
    except CycleError as error:  # Only services that share a network can close one here.
        circle = " -> ".join(reversed(error.args[1]))
        services[error.args[1][0]].error(f"waits for itself, with those on its network: {circle}")
        return ()
    volumes = {
        name: {v.source for v in job.groups[0].volumes.values()} for name, job in jobs.items()
    }
    ordered: list[Job] = []
    used: set[str] = set()
    free: set[str] = set()
    while free := free | set(sorter.get_ready()):
        name = min(
            free, key=lambda n: (not volumes[n] & used, not jobs[n].groups[0].constraints, n)
        )
        free.remove(name)
        sorter.done(name)
        used |= volumes[name]
        ordered.append(jobs[name])
    return tuple(ordered)
