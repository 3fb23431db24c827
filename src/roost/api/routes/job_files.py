"""Reading and checking a job, without registering it."""

from typing import Any

from aiohttp import web

from roost.api.access.jobs import check_job, check_unmasked
from roost.api.access.needs import capability, capability_somewhere, demand, needs
from roost.api.replies import reply
from roost.api.requests import Body, name_of, read_body
from roost.api.services import SERVICES, state_of
from roost.formats.nomad import Review, review_job
from roost.model.commands import Refused
from roost.model.job import Job
from roost.model.problem import InvalidJob

routes = web.RouteTableDef()


class _Parse(Body):
    job_hcl: str
    variables: str = ""
    canonicalize: bool = False


class WithJob(Body):
    job: dict[str, Any]


@routes.put("/v1/jobs/parse")
@needs(capability("parse-job", "submit-job"))
async def parse(request: web.Request) -> web.Response:
    body = await read_body(request, _Parse)
    if not body.job_hcl.strip():
        raise Refused("JobHCL is empty")
    job = await request.app[SERVICES].parser.parse(body.job_hcl, body.variables, body.canonicalize)
    return reply(request, job, state_of(request).index)


@routes.put("/v1/validate/job")
@needs(capability_somewhere("read-job"))
async def validate(request: web.Request) -> web.Response:
    review = review_submitted(request, await read_body(request, WithJob))
    if review.job:
        demand(request, review.job.namespace)
    errors = [str(each) for each in review.errors]
    body = {
        "DriverConfigValidated": True,
        "ValidationErrors": errors or None,
        "Error": "\n".join(errors),
        "Warnings": "\n".join(map(str, review.warnings)),
    }
    return reply(request, body, state_of(request).index)


def accept_job(request: web.Request, body: WithJob, *any_of: str) -> tuple[Job, list[str]]:
    """The job and its warnings, if it is valid and the caller may use it as `check_job` asks."""
    review = review_submitted(request, body)
    if review.job is None:
        raise InvalidJob(review.errors)
    name_of(request, "job", review.job.id, "job")
    check_job(request, review.job, *any_of)
    check_unmasked(review.job)
    return review.job, [str(each) for each in review.warnings]


def review_submitted(request: web.Request, body: WithJob) -> Review:
    """A namespace in the query outranks the job's own."""
    if (namespace := request.query.get("namespace")) in (None, "", "*"):
        return review_job(body.job)
    rest = {key: value for key, value in body.job.items() if key.lower() != "namespace"}
    return review_job(rest | {"Namespace": namespace})
