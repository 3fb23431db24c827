"""Asking what would happen. Nothing changes."""

from typing import Annotated, Any

import msgspec
from aiohttp import web

from roost.api.access.needs import cluster, needs, permitted
from roost.api.replies import reply
from roost.api.requests import Body, read_body
from roost.api.routes.job_files import WithJob, accept_job
from roost.api.routes.volume_data import measure
from roost.api.services import server_of, state_of
from roost.api.views import Json
from roost.core.commands.nodes import known_node
from roost.core.slices import Sliced
from roost.core.what_if.question import USUAL_DRAIN, Addition, Question
from roost.core.workspace import Workspace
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
    move_volumes: bool = False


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
    drain_spec = USUAL_DRAIN
    if spec := body.drain_spec:
        drain_spec = DrainSpec(spec.deadline, spec.ignore_system_jobs, spec.move_volumes)
    question = Question(
        drain=body.drain,
        drain_spec=drain_spec,
        lose=body.lose,
        lose_where=body.lose_where,
        add=tuple(Addition(each.like, each.count) for each in body.add),
        job=job,
        any_one_node=body.any_one_node,
    )
    answer = await server_of(request).what_if(question)
    rights = permitted(request, "read-job"), permitted(request, "host-volume-read")
    moving = (state_of(request).volumes.get(each.id) for each in answer.effects.copied)
    sizes = await measure(request, filter(None, moving))
    view = AnswerView(question, answer, sizes, *rights).whole()
    return reply(request, view | {"Warnings": "\n".join(warnings)}, answer.state_index)


@routes.get("/v1/node/{id}/stranded")
@needs(cluster("node", "read"))
async def list_stranded(request: web.Request) -> web.Response:
    """The part of a drain's what-if that needs no rehearsal."""
    from roost.api.views.what_if import stranded_view
    from roost.core.what_if.stranded import stranded_on

    def find(work: Workspace) -> Sliced[list[Json]]:
        yield
        found = stranded_on(work, known_node(work, request.match_info["id"]), is_lost=False)
        return [stranded_view(e) for e in found if (job(e.job) if e.job else volume(e.namespace))]

    job, volume = permitted(request, "read-job"), permitted(request, "host-volume-read")
    return reply(request, await server_of(request).ask(find), state_of(request).index)
