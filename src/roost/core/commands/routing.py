"""Turning routing on and off, and its certificates."""

from msgspec.structs import asdict

from roost.core.commands import jobs
from roost.core.commands.keyring import check_key
from roost.core.routing import certificates
from roost.core.workspace import Workspace
from roost.model.cluster import Namespace, NamespaceSpec
from roost.model.commands import NotFound, Receipt, RegisterJob, StopJob
from roost.model.problem import did_you_mean, quoted
from roost.model.registration import SYSTEM_NAMESPACE
from roost.model.routing.records import (
    ROUTER_JOB,
    DeleteCertificate,
    DisableRouting,
    EnableRouting,
    NoteOrder,
    PutCertificate,
    Routing,
)


def enable(work: Workspace, command: EnableRouting) -> Receipt:
    """Asking again tries again whatever has failed."""
    if known := next(iter(work.routings), None):
        work.update(work.routings, known, spec=command.spec, is_on=True)
    else:
        check_key(work, command.keys.key_id)
        work.put(work.routings, Routing(spec=command.spec, **asdict(command.keys), **work.birth()))
    if not work.namespaces.get(SYSTEM_NAMESPACE):
        spec = NamespaceSpec(name=SYSTEM_NAMESPACE, description="Roost's own jobs")
        work.put(work.namespaces, Namespace(spec=spec, **work.birth()))
    is_new_issuer = known and known.spec.issuer != command.spec.issuer
    for host in [each for each in work.hosts if each.error or is_new_issuer]:
        work.update(work.hosts, host, retry_ns=0, order=0)
    has_failed = any(a.current and a.observed.status == "failed" for a in work.relevant[ROUTER_JOB])
    return jobs.register(work, RegisterJob(command.job, force=has_failed), is_own=True)


def disable(work: Workspace, _: DisableRouting) -> Receipt:
    if routing := work.routing:
        work.update(work.routings, routing, is_on=False)
    return jobs.stop(work, StopJob(ROUTER_JOB))


def put_certificate(work: Workspace, command: PutCertificate) -> Receipt:
    check_key(work, command.issued.key_id)
    certificates.put(work, command.issued)
    # The proxy would choose between the two by name alone.
    own = certificates.stored(work, command.issued.id)
    for each in [e for e in work.certificates if e.issuer and own and own.covers(e.id)]:
        work.delete(work.certificates, each)
    return Receipt(work.index)


def delete_certificate(work: Workspace, command: DeleteCertificate) -> Receipt:
    if (found := certificates.stored(work, command.id)) is None:
        hint = did_you_mean(command.id, (each.id for each in work.certificates))
        raise NotFound(f"certificate {quoted(command.id)} not found{hint}")
    work.delete(work.certificates, found)
    return Receipt(work.index)


def note_order(work: Workspace, command: NoteOrder) -> Receipt:
    if command.issued:
        check_key(work, command.issued.key_id)
    certificates.hear(work, command)
    return Receipt(work.index)
