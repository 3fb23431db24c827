"""Asking what would happen. Nothing changes."""

from typing import Annotated, Any

import msgspec
from aiohttp import web

from roost.api.access.needs import cluster, needs, permitted
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.routes.job_files import WithJob, accept_job
from roost.api.services import server_of
from roost.core.what_if.question import USUAL_DRAIN, Addition, Question
from roost.model.node import DrainSpec
from roost.model.record import HOUR

routes = web.RouteTableDef()

_LONGEST_DEADLINE_NS = 30 * 24 * HOUR


# A key that was misspelt and ignored would make for a reassuring answer to another question.
class _Addition(Body, forbid_unknown_fields=True):
    like: str
    count: int = 1


class _DrainSpec(Body, forbid_unknown_fields=True):
    deadline: Annotated[int, msgspec.Meta(ge=-(2**62), le=_LONGEST_DEADLINE_NS)] = 0
    ignore_system_jobs: bool = False


class _Question(Body, forbid_unknown_fields=True):
    drain: tuple[str, ...] = ()
    drain_spec: _DrainSpec | None = None
    lose: tuple[str, ...] = ()
    lose_where: dict[str, str] = {}
    add: tuple[_Addition, ...] = ()
    job: dict[str, Any] | None = None
    any_one_node: bool = False


@routes.put("/v1/what-if")
@needs(cluster("node", "read"))
async def what_if(request: web.Request) -> web.Response:
    from roost.api.views.what_if import AnswerView  # Start-up need not wait for it.

    body = await read_body(request, _Question)
    job, warnings = None, list[str]()
    if body.job is not None:
        job, warnings = accept_job(request, WithJob(body.job), "plan-job", "submit-job")
    spec = body.drain_spec
    question = Question(
        drain=body.drain,
        drain_spec=DrainSpec(spec.deadline, spec.ignore_system_jobs) if spec else USUAL_DRAIN,
        lose=body.lose,
        lose_where=body.lose_where,
        add=tuple(Addition(each.like, each.count) for each in body.add),
        job=job,
        any_one_node=body.any_one_node,
    )
    answer = await server_of(request).what_if(question)
    rights = permitted(request, "read-job"), permitted(request, "host-volume-read")
    view = AnswerView(question, answer, *rights).whole()
    return reply(request, view | {"Warnings": "\n".join(warnings)}, answer.state_index)
