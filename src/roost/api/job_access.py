"""What a job may use, given who submits it."""

from aiohttp import web

from roost.api.access import caller_of, demand, lacking
from roost.api.requests import Forbidden
from roost.api.services import state_of
from roost.model.acl.grants import Grants
from roost.model.job import Job, VolumeRequest
from roost.model.problem import quoted
from roost.state.tables import Tables


def check_job(request: web.Request, job: Job, *any_of: str) -> None:
    """The caller needs one of the capabilities in the job's namespace: by default, the route's."""
    grants = caller_of(request).grants
    if grants.management:
        return
    demand(request, job.namespace, *any_of)
    pools = [each.spec.name for each in state_of(request).pools] if job.node_pool == "all" else []
    for pool in filter(grants.denies_node_pool, (job.node_pool, *pools)):
        raise Forbidden(f"Permission denied: a policy denies the node pool {quoted(pool)}")
    for asked in (each for group in job.groups for each in group.volumes.values()):
        if not _may_mount(state_of(request), grants, job.namespace, asked):
            mount = "mount-readonly" if asked.read_only else "mount-readwrite"
            raise lacking(mount, f"on the host volume {quoted(asked.source)}")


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
