"""Launching a child of a periodic or parameterized job."""

from aiohttp import web
from msgspec import field

from roost.api.access.needs import capability, needs
from roost.api.replies import acknowledge
from roost.api.requests import JOB_PATH, Body, job_of, read_body, read_bytes
from roost.api.services import execute
from roost.model.commands import DispatchJob, ForcePeriodic, Refused
from roost.model.limits import over_limit
from roost.model.registration import split_job_key

MAX_TOKEN_LENGTH = 1024

routes = web.RouteTableDef()


class _Dispatch(Body):
    payload: bytes = b""
    meta: dict[str, str] = {}
    id_prefix_template: str = ""
    priority: int = 0
    idempotency_token: str = ""
    python_nomads_token: str = field(default="", name="idempotency_token")


@routes.put(JOB_PATH + "/periodic/force")
@needs(capability("force-periodic-job", "dispatch-job", "submit-job"))
async def force(request: web.Request) -> web.Response:
    return acknowledge(request, await execute(request, ForcePeriodic(job_of(request))))


@routes.put(JOB_PATH + "/dispatch")
@needs(capability("dispatch-job"))
async def dispatch(request: web.Request) -> web.Response:
    return await _dispatch(request, await read_body(request, _Dispatch, optional=True))


@routes.put(JOB_PATH + "/dispatch/payload")
@needs(capability("dispatch-job"))
async def dispatch_payload(request: web.Request) -> web.Response:
    """The body is the payload itself, as a webhook sends it."""
    return await _dispatch(request, _Dispatch(payload=await read_bytes(request)))


async def _dispatch(request: web.Request, body: _Dispatch) -> web.Response:
    in_body = body.idempotency_token or body.python_nomads_token
    token = request.query.get("idempotency_token") or in_body
    if len(token) > MAX_TOKEN_LENGTH:
        raise Refused(over_limit("the idempotency token's length", len(token), MAX_TOKEN_LENGTH))
    command = DispatchJob(
        job_of(request), body.payload, body.meta, token, body.id_prefix_template, body.priority
    )
    receipt = await execute(request, command)
    child = split_job_key(receipt.job)[1]
    return acknowledge(request, receipt, DispatchedJobID=child, JobCreateIndex=receipt.job_index)
