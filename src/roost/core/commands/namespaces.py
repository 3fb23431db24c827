"""Commands about namespaces."""

import re

from roost.core import retention, volumes
from roost.core.workspace import Workspace
from roost.model.cluster import Namespace
from roost.model.commands import DeleteNamespace, NotFound, PutNamespace, Receipt, Refused
from roost.model.problem import did_you_mean, quoted
from roost.model.registration import split_job_key


def put(work: Workspace, command: PutNamespace) -> Receipt:
    for spec in command.specs:
        if not re.fullmatch(r"[A-Za-z0-9-]{1,128}", spec.name):
            raise Refused(
                f"a namespace's name is up to 128 letters, digits and -, not {quoted(spec.name)}"
            )
        if known := work.namespaces.get(spec.name):
            work.update(work.namespaces, known, spec=spec)
        else:
            work.put(work.namespaces, Namespace(spec=spec, **work.birth()))
    return Receipt(work.index)


def delete(work: Workspace, command: DeleteNamespace) -> Receipt:
    """Its jobs that are dead go with it."""
    name = command.name
    namespace = work.namespaces.get(name)
    if namespace is None:
        raise NotFound(f"namespace {quoted(name)} not found")
    if name == "default":
        raise Refused("the default namespace cannot be deleted")
    # One that was submitted again in this very step still has the status "dead".
    jobs = (split_job_key(each.job) for each in work.jobs if not each.dead_since_ns)
    contents = (
        *(f"job {quoted(job)}" for owner, job in jobs if owner == name),
        *(f"stack {quoted(each.name)}" for each in work.stacks if each.namespace == name),
        *(f"variable {quoted(each.path)}" for each in work.variables if each.namespace == name),
        *(
            f"volume {quoted(each.spec.name)}"
            for each in work.volumes
            if each.spec.namespace == name
        ),
        *(f"network {quoted(each.name)}" for each in work.networks if each.namespace == name),
    )
    if contents:
        raise Refused(f"namespace {quoted(name)} still has the {contents[0]}")
    for registration in [each for each in work.jobs if split_job_key(each.job)[0] == name]:
        retention.forget_job(work, registration)
    for image in [each for each in work.images if each.namespace == name]:
        work.delete(work.images, image)
    volumes.forget_namespace(work, name)
    work.delete(work.namespaces, namespace)
    return Receipt(work.index)


def check_exists(work: Workspace, name: str) -> None:
    if not work.namespaces.get(name):
        hint = did_you_mean(name, (each.spec.name for each in work.namespaces))
        raise Refused(f"there is no namespace {quoted(name)}{hint}")
