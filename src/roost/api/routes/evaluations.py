"""Evaluations."""

from aiohttp import web

from roost.api.access.needs import capability, capability_over, needs, permitted, visible
from roost.api.replies import reply, reply_list, watch
from roost.api.requests import flag, row_of
from roost.api.routes.allocations import reply_allocations
from roost.api.services import state_of
from roost.api.views.evaluations import evaluation_view
from roost.api.views.fields import oldest_first
from roost.model.registration import split_job_key
from roost.server.watches import Topic

routes = web.RouteTableDef()


@routes.get("/v1/evaluations")
@needs(capability("read-job"))
async def list_evaluations(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("evaluations"))
    job, status = request.query.get("job"), request.query.get("status")
    shows = visible(request)
    found = [
        each
        for each in state_of(request).evaluations
        if shows(each.job)
        and (not job or split_job_key(each.job)[1] == job)
        and (not status or each.status == status)
    ]
    return await reply_list(request, found, evaluation_view, index, order=oldest_first)


@routes.get("/v1/evaluation/{id}")
@needs(capability_over("evaluations", "read-job"))
async def read_evaluation(request: web.Request) -> web.Response:
    index = await watch(request, Topic("evaluations", "row", request.match_info["id"]))
    state = state_of(request)
    evaluation = row_of(request, state.evaluations, "evaluation")
    view = evaluation_view(evaluation)
    if flag(request, "related"):
        linked = (evaluation.previous_id, evaluation.blocked_id)
        related = filter(None, map(state.evaluations.get, linked))
        view["RelatedEvals"] = [evaluation_view(each) for each in related]
    return reply(request, view, index)


@routes.get("/v1/evaluation/{id}/allocations")
@needs(capability_over("evaluations", "read-job"))
async def list_allocations(request: web.Request) -> web.StreamResponse:
    evaluation = state_of(request).evaluations.get(request.match_info["id"])
    job = evaluation.job if evaluation else ""
    index = await watch(request, Topic("allocations", "job", job))
    of_job = state_of(request).allocations_of_job[job]
    may_read = permitted(request, "read-job")(job)  # The evaluation may be gone by now.
    found = [a for a in of_job if may_read and a.evaluation_id == request.match_info["id"]]
    return await reply_allocations(request, found, index)
