"""Applying a stack whole. Each part is tried, so that a refusal names every obstacle.

A job's version is known by its index, so each part takes an index of its own. The command's
savepoint undoes them all.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from roost.core import images
from roost.core.commands import jobs, namespaces, networks, variables
from roost.core.dependencies import awaited_jobs
from roost.core.progress import Progress
from roost.core.routing.sites import check_claims
from roost.core.stacks.revisions import add_revision, dependencies_of, networks_of
from roost.core.workspace import Workspace
from roost.model.commands import (
    ApplyStack,
    Conflict,
    PutNetwork,
    PutVariable,
    Refused,
    RegisterJob,
    ServiceChange,
    StackReceipt,
    StopJob,
)
from roost.model.hints import suggested
from roost.model.job import Job
from roost.model.network import not_shared
from roost.model.problem import quoted
from roost.model.registration import JobVersion, job_key
from roost.model.stack import STACK_META
from roost.model.stack_records import (
    NetworkSpec,
    SealedFile,
    Stack,
    placed,
    service_name,
    stack_key,
)
from roost.model.variable import variable_key
from roost.model.volume import Volume


@contextmanager
def noting_refusal(work: Workspace, refusals: list[str]) -> Iterator[None]:
    """If what is done inside is refused, it is undone, and the reason is added to `refusals`."""
    savepoint = work.begin()
    try:
        yield
    except Refused as refusal:
        work.roll_back(savepoint)
        refusals.append(str(refusal))
    work.end(savepoint)


def put_file(work: Workspace, namespace: str, file: SealedFile, index: int | None = None) -> None:
    variables.put(work, PutVariable(namespace, file.path, file.key_id, file.sealed, index))


def stack_or_new(work: Workspace, namespace: str, name: str) -> Stack:
    new = Stack(namespace=namespace, name=name, **work.birth())
    return work.stacks.get(stack_key(namespace, name)) or work.put(work.stacks, new)


def volumes_by_source(work: Workspace, namespace: str) -> Iterator[tuple[str, Volume]]:
    """What jobs call each. One that is a slot's own has the slot's number after that."""
    for volume in work.volumes:
        if volume.is_offered_to(namespace) and volume.state != "missing":
            yield volume.spec.name.partition("[")[0], volume


class Application:
    def __init__(self, work: Workspace, command: ApplyStack) -> None:
        namespaces.check_exists(work, command.namespace)
        self._work, self._command, self._spec = work, command, command.spec
        self._namespace = command.namespace
        self._stack = stack_or_new(work, command.namespace, command.name)
        self._current = [v.spec for v in work.stack_versions(command.namespace, command.name)]
        self._wanted = {job.id for job in command.spec.jobs}
        self._orphans = tuple(job for job in self._current if job.id not in self._wanted)
        self._obstacles: list[str] = []
        self._new_networks: list[str] = []
        self._services: dict[str, ServiceChange] = {}

    def run(self) -> StackReceipt:
        work, command, spec = self._work, self._command, self._spec
        if self._stack.state == "removing":
            raise Conflict(f"stack {quoted(command.name)} is being removed; deploy it after that")
        if command.key:
            put_file(work, self._namespace, command.key)
        for file in spec.files:
            if not work.variables.get(variable_key(self._namespace, file.path)):
                put_file(work, self._namespace, file)
        # Those with a subnet of their own go first, or Roost might choose it for another.
        for network in sorted(spec.networks, key=lambda each: not each.subnet):
            with self._part("networks", network.name):
                self._put_network(network)
        existing = {
            s for s, v in volumes_by_source(work, self._namespace) if v.origin != "configured"
        }
        self._check_volumes()
        self._put_jobs()
        if self._obstacles:
            # Guards against: a deploy keeps the parts that were not refused
            raise Refused("\n".join(self._obstacles))
        stack = self._note_what_it_owns(existing)
        revision = add_revision(work, stack, spec, command.restores)
        return StackReceipt(
            work.index,
            revision=revision,
            services=tuple(self._services.values()),
            pruned=tuple(self._pruned()),
            left_over=tuple(job for job in self._orphans if job.id not in stack.pruned_jobs),
            new_networks=tuple(self._new_networks),
            pruned_networks=stack.pruned_networks,
        )

    @contextmanager
    def _part(self, section: str, name: str) -> Iterator[None]:
        refusals: list[str] = []
        with noting_refusal(self._work, refusals):
            yield
        self._obstacles += (placed(self._command.places, section, name, e) for e in refusals)

    def _put_network(self, wanted: NetworkSpec) -> None:
        work, namespace, name = self._work, self._namespace, quoted(wanted.name)
        found = work.networks.get(wanted.name)
        if wanted.external and not (found and found.admits(namespace)):
            raise Refused(
                f"the external network {name} does not exist, or is not shared with this "
                f"namespace; make it with `{suggested('network create', namespace, wanted.name)}`"
            )
        if found is None:
            networks.put(work, PutNetwork(wanted.name, wanted.subnet, namespace, wanted.internal))
            self._new_networks.append(wanted.name)
            return
        if not wanted.external:
            if found.namespace != namespace and wanted.name not in networks_of(self._current):
                if not (self._command.sees_all_namespaces or found.admits(namespace)):
                    raise Refused(not_shared(wanted.name, namespace))
                raise Refused(
                    f"the network {name} belongs to namespace {quoted(found.namespace)}; give it "
                    "or the stack another name, or to join that one, declare it external"
                )
            if wanted.subnet not in ("", found.subnet):
                raise Refused(
                    f"the network {name} exists with the subnet {found.subnet}, which cannot "
                    "change; give it another name, or remove the stack first"
                )
            if wanted.name in self._stack.networks and found.namespace == namespace:
                networks.put(work, PutNetwork(wanted.name, "", namespace, wanted.internal))
                return
        if wanted.internal and not found.internal:
            raise Refused(
                f"the network {name} is not internal, nor this stack's to change; if all its "
                f"users can do without a way out, run `roost network update {wanted.name} "
                "--internal`"
            )

    def _check_volumes(self) -> None:
        offered = {source for source, _ in volumes_by_source(self._work, self._namespace)}
        for name in sorted({*self._spec.external_volumes} - offered):
            remedy = suggested("volume create", self._namespace, name)
            lack = f"the external volume {quoted(name)} does not exist; make it with `{remedy}`"
            self._obstacles.append(placed(self._command.places, "volumes", name, lack))

    def _put_jobs(self) -> None:
        work = self._work
        # The others are left to the controller, which stops dependents first.
        wanted_ports = _port_numbers(self._spec.jobs)
        for job in self._pruned():
            if wanted_ports & _port_numbers([job]):
                work.begin()
                jobs.stop(work, StopJob(job_key(self._namespace, job.id)))
        for job in images.settle(work, self._spec.jobs):
            with self._part("services", service_name(job)):
                self._services[job.id] = self._put_job(job)
        for change in self._services.values():  # Only now, since ports and routes may change hands.
            with self._part("services", service_name(change.after)):
                networks.check_ports(work, change.after)
                check_claims(work, change.after, tuple(self._pruned()))

    def _put_job(self, job: Job) -> ServiceChange:
        work, key = self._work, job_key(self._namespace, job.id)
        before = work.current_version(key)
        self._check_owner(before)
        self._check_dependencies(job)
        has_failed = before and Progress(work, before, work.deployment_of(before)).has_failed
        if before and not has_failed and _as_found_before(job, before.spec) == before.spec:
            job = before.spec
        # What it lacked may be there now, such as its image, and only a new version tries again.
        retries = bool(before and before.spec == job and (has_failed or self._is_held(before)))
        command = RegisterJob(job, force=retries, found=self._untied_data(job))
        receipt = jobs.register(work, command, checks_rivals=False)
        if before is None:
            return ServiceChange("created", before, job)
        if receipt.job_index == before.create_index:
            return ServiceChange("unchanged", before, job)
        return ServiceChange("retried" if retries else "updated", before, job)

    def _check_owner(self, existing: JobVersion | None) -> None:
        if existing and (owner := existing.spec.meta.get(STACK_META)) != self._stack.name:
            whose = f"belongs to stack {quoted(owner)}" if owner else "is no part of a stack"
            purge = suggested("job stop --purge", self._namespace, existing.spec.id)
            raise Refused(
                f"the job {quoted(existing.spec.id)} exists and {whose}; "
                f"purge it with `{purge}`, or give the stack another name"
            )

    def _check_dependencies(self, job: Job) -> None:
        for each in (each for group in job.groups for each in group.depends_on if each.required):
            is_known = self._work.jobs.get(job_key(self._namespace, each.job))
            if not (is_known or each.job in self._wanted):
                raise Refused(f"it depends on {quoted(each.job)}, which is not deployed; add that")

    def _is_held(self, version: JobVersion) -> bool:
        """It waits since a dependency was rolled back, and the stack now agrees with that."""
        if not dependencies_of(version.spec):
            return False
        awaited = map(self._services.get, awaited_jobs(self._work, version))
        return any(
            each.before.create_index > version.create_index
            for each in awaited
            if each and each.before and each.kind == "unchanged"
        )

    def _untied_data(self, job: Job) -> dict[str, tuple[str, ...]]:
        """An earlier service of this deploy may have been tied to a path that they share."""
        tied = self._work.binds_of_path
        return {
            node_id: tuple(path for path in paths if not tied[self._namespace, path])
            for node_id, paths in self._command.found.get(job.id, {}).items()
        }

    def _pruned(self) -> list[Job]:
        earlier = self._stack.pruned_jobs
        return [job for job in self._orphans if self._command.prune or job.id in earlier]

    def _note_what_it_owns(self, existing_volumes: set[str]) -> Stack:
        """What the spec now calls external is no longer the stack's to remove."""
        spec, old = self._spec, self._stack
        requests = (each for job in spec.jobs for g in job.groups for each in g.volumes.values())
        made = {each.source for each in requests if each.provision} - existing_volumes
        external = {each.name for each in spec.networks if each.external}
        owned = {*old.networks, *self._new_networks} - external
        unwanted = owned - {each.name for each in spec.networks} if self._command.prune else set()
        return self._work.update(
            self._work.stacks,
            old,
            state="active",
            networks=tuple(sorted(owned)),
            volumes=tuple(sorted({*old.volumes, *made} - {*spec.external_volumes})),
            job_ids=tuple(sorted({*old.job_ids, *self._wanted, *(j.id for j in self._orphans)})),
            pruned_jobs=tuple(job.id for job in self._pruned()),
            pruned_networks=tuple(sorted(unwanted)),
            kept=(),
        )


def _port_numbers(specs: Sequence[Job]) -> set[int]:
    return {n for job in specs for port in networks.static_ports(job) for n in port.span.numbers}


def _as_found_before(job: Job, stored: Job) -> Job:
    """Without what may differ though the files do not, such as a data folder that has filled.

    That alone is no new version, which would run a finished one-shot again.
    """
    group, known = job.groups[0], stored.groups[0].tasks[0]
    task = replace(group.tasks[0], bind_sources=known.bind_sources)
    if not known.on_unhealthy:
        task = replace(task, on_unhealthy=known.on_unhealthy)
    return replace(job, groups=(replace(group, tasks=(task, *group.tasks[1:])), *job.groups[1:]))
