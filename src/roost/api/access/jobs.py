"""What a job may use, given who submits it, and who is shown its secrets."""

from collections.abc import Callable
from functools import partial
from typing import Any

from aiohttp import web

from roost.api.access.needs import caller_of, demand, is_admitted, lacking
from roost.api.requests import Forbidden, job_of
from roost.api.services import state_of
from roost.api.views.audience import Audience
from roost.model.acl import Grants
from roost.model.commands import Refused
from roost.model.job import Job, VolumeRequest
from roost.model.job.secrets import MASK, is_masked
from roost.model.problem import quoted
from roost.state.tables import Tables


def check_job(request: web.Request, job: Job, *any_of: str) -> None:
    """The caller needs one of the capabilities in the job's namespace: by default, the route's."""
    grants = caller_of(request).grants
    if grants.management:
        return
    demand(request, job.namespace, *any_of)
    if refusal := _objection(state_of(request), grants, job):
        raise refusal


def check_unmasked(job: Job) -> None:
    if is_masked(job):
        raise Refused(
            f"the job has {quoted(MASK)} in place of a value, so it was read with a token that may "
            "not submit it; read it again with one that may, or run it from its file"
        )


def audience_of(request: web.Request) -> Audience:
    """For the caller's rights and the state as they are now, so keep it for one answer only."""
    state, grants = state_of(request), caller_of(request).grants

    def may_submit(job: Job) -> bool:
        is_writer = grants.namespace(job.namespace, "submit-job", "register-job")
        return grants.management or (is_writer and not _objection(state, grants, job))

    return Audience(state, grants, may_submit)


def scrubber_of(request: web.Request) -> Callable[[Any], Any]:
    """Takes the secrets of jobs that the caller may not submit out of an answer's messages."""
    if (
        not is_admitted(request)
        or (caller := caller_of(request)).node_id
        or caller.grants.management
    ):
        return lambda view: view
    allocation = state_of(request).allocations.get(request.match_info.get("id", ""))
    job = job_of(request) if "job" in request.match_info else allocation.job if allocation else ""
    return partial(audience_of(request).scrubbed, job=job)


def _objection(state: Tables, grants: Grants, job: Job) -> Forbidden | None:
    pools = [each.spec.name for each in state.pools] if job.node_pool == "all" else []
    for pool in filter(grants.denies_node_pool, (job.node_pool, *pools)):
        return Forbidden(f"Permission denied: a policy denies the node pool {quoted(pool)}")
    for asked in (each for group in job.groups for each in group.volumes.values()):
        if not _may_mount(state, grants, job.namespace, asked):
            mount = "mount-readonly" if asked.read_only else "mount-readwrite"
            return lacking(mount, f"on the host volume {quoted(asked.source)}")
    return None


def _may_mount(state: Tables, grants: Grants, namespace: str, asked: VolumeRequest) -> bool:
    """To provision is to create, unless the name would find a folder that Roost did not make."""
    if grants.host_volume(asked.source, read_only=asked.read_only):
        return True
    if not (asked.provision and grants.namespace(namespace, "host-volume-create")):
        return False
    return not any(
        each.origin != "created"
        and each.is_offered_to(namespace)
        and asked.source in (each.spec.name, each.spec.name.partition("[")[0])
        for each in state.volumes
    )
