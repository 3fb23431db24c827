"""Rebalancing: showing its moves, asking for them, following them, and calling them off."""

import time

from aiohttp import web

from roost.api.access.needs import capability, capability_somewhere, demand, needs, visible
from roost.api.replies import reply
from roost.api.requests import Body, namespace, number, read_body
from roost.api.services import execute, server_of, state_of
from roost.api.views.rebalance import move_view, plan_view, progress_view
from roost.core.rebalance.plan import Plan, Proposal, plan_on_copy, rehearse
from roost.model.allocation import Move
from roost.model.commands import CallOffMoves, MoveAllocations, NotFound, Refused
from roost.model.problem import quoted
from roost.model.registration import job_key, split_job_key

routes = web.RouteTableDef()

_READ, _MOVE = "read-job", "alloc-lifecycle"
# To read is enough only for a dry run.
_READ_OR_MOVE = capability_somewhere(_READ, _MOVE)._replace(capabilities=(_MOVE,))


class _Job(Body):
    job_id: str
    namespace: str = ""


class _Move(Body):
    alloc_id: str
    to_id: str


class _Rebalance(Body):
    jobs: list[_Job] = []
    dry_run: bool = False
    moves: list[_Move] | None = None
    cancel: bool = False


@routes.put("/v1/rebalance")
@needs(_READ_OR_MOVE)
async def rebalance(request: web.Request) -> web.Response:
    body = await read_body(request, _Rebalance)
    if body.cancel:
        return await _call_off(request, body)
    need, server = _READ if body.dry_run else _MOVE, server_of(request)
    if body.moves is None:
        jobs = _jobs(request, body.jobs, need)
        plan = await server.ask_of_copy(lambda copy: plan_on_copy(copy, jobs, time.time_ns()))
    else:
        shown = _shown(request, body.moves, need)
        plan = await server.ask(lambda work: rehearse(work, shown, time.time_ns()))
    index = 0
    if plan.moves and not body.dry_run:
        moves = {replica.id: move for replica, move in plan.moves}
        index = (await execute(request, MoveAllocations(moves))).index
    answer = plan_view(plan, body.dry_run) | {"Rebalance": index}
    return reply(request, answer, index or state_of(request).index)


@routes.get("/v1/rebalance")
@needs(capability(_READ))
async def progress(request: web.Request) -> web.Response:
    """The moves of one rebalance, or else all that wait their turn."""
    state, asked, is_visible = state_of(request), number(request, "rebalance"), visible(request)
    moves = [
        progress_view(state, each, each.move)
        for each in state.allocations
        if each.move
        and (each.move.asked_index == asked if asked else each.waits_to_move)
        and is_visible(each.job)
    ]
    moves.sort(key=lambda each: (each["Namespace"], each["JobID"], each["Group"], each["Slot"]))
    return reply(request, {"Moves": moves}, state.index)


async def _call_off(request: web.Request, body: _Rebalance) -> web.Response:
    if body.dry_run or body.moves is not None:
        raise Refused("Cancel calls off all the waiting moves of Jobs; it takes no DryRun or Moves")
    jobs = _jobs(request, body.jobs, _MOVE)
    index = (await execute(request, CallOffMoves(tuple(jobs)))).index
    moves = [
        move_view(each, each.move)
        for each in state_of(request).allocations
        if each.move and each.move.called_off_index == index and each.job in jobs
    ]
    headline = f"Moves called off: {len(moves):,}." if moves else "No move was waiting."
    answer = plan_view(Plan([], [], []), False) | {"Headline": headline, "Dropped": moves}
    return reply(request, answer | {"Rebalance": 0}, index)


def _jobs(request: web.Request, named: list[_Job], need: str) -> set[str]:
    state = state_of(request)
    if not named:
        if (space := namespace(request)) != "*":
            demand(request, space, need)
            if space != "default" and state.namespaces.get(space) is None:
                raise NotFound(f"namespace {quoted(space)} not found")
        is_wanted = visible(request, need)
        return {each.job for each in state.jobs if is_wanted(each.job)}
    jobs = set()
    for each in named:
        space = each.namespace or namespace(request)
        if space == "*" or "/" in space:
            raise Refused(f"the job {quoted(each.job_id)} needs the name of its Namespace")
        demand(request, space, need)
        if state.jobs.get(job := job_key(space, each.job_id)) is None:
            raise NotFound(f"job not found: {quoted(each.job_id)}")
        jobs.add(job)
    return jobs


def _shown(request: web.Request, moves: list[_Move], need: str) -> list[Proposal]:
    state = state_of(request)
    shown: dict[str, Proposal] = {}
    for each in moves:
        replica, node = state.allocations.get(each.alloc_id), state.nodes.get(each.to_id)
        if replica is None:
            raise NotFound(f"allocation {quoted(each.alloc_id)} not found; ask for the moves again")
        demand(request, split_job_key(replica.job)[0], need)
        if replica.id in shown:
            raise Refused(f"Moves names the allocation {quoted(replica.id)} twice")
        shown[replica.id] = Proposal(replica, Move(each.to_id, node.name if node else each.to_id))
    return list(shown.values())
