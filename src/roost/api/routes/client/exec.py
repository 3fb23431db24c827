"""Runs a command in a task, over a WebSocket that carries Nomad's JSON frames.

The server queues nothing: it reads from one side only as fast as the other takes it.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated

import msgspec
from aiohttp import WSCloseCode, WSMsgType, web

from roost.api.access.jobs import audience_of
from roost.api.access.needs import Need, capability, capability_over, demand, needs
from roost.api.replies import reply
from roost.api.requests import JOB_PATH, flag, job_of, no_such_job, number, row_of
from roost.api.routes.client.asking import ask, check_is_upgraded, task_named
from roost.api.services import state_of
from roost.host.lifetime import run_until
from roost.model.allocation import Allocation
from roost.model.commands import NotFound, Refused
from roost.model.messages import Answer, Connect, Execute, Exited, Input, Output
from roost.model.problem import did_you_mean, quoted
from roost.model.registration import split_job_key
from roost.server.auth import Caller
from roost.server.calls import CallStream

_MAX_FRAME_BYTES = 2**20
_CLOSE_TIMEOUT_S = 60  # A slow reader has this long for the output that is already on its way.
_Cells = Annotated[int, msgspec.Meta(ge=0, lt=2**16)]

routes = web.RouteTableDef()


class _Stdin(msgspec.Struct):
    data: bytes | None = None
    close: bool = False


class _Size(msgspec.Struct):
    height: _Cells = 0
    width: _Cells = 0


class _Frame(msgspec.Struct):
    stdin: _Stdin | None = None
    tty_size: _Size | None = None


def _to_enter(need: Need) -> Need:
    """A command in a task that nothing confines is a command on its node."""

    def is_met(request: web.Request, caller: Caller) -> bool:
        if not need.is_met(request, caller):
            return False
        state, query = state_of(request), request.query
        allocation = state.allocations.get(request.match_info.get("id", query.get("allocID", "")))
        task = allocation and state.group_of(allocation).task(query.get("task", ""))
        if allocation and task and task.is_unconfined:
            demand(request, split_job_key(allocation.job)[0], "alloc-node-exec")
        return True

    return need._replace(is_met=is_met)


@routes.get("/v1/client/allocation/{id}/exec")
@needs(_to_enter(capability_over("allocations", "alloc-exec")))
async def exec_command(request: web.Request) -> web.WebSocketResponse:
    allocation = row_of(request, state_of(request).allocations, "allocation")
    task = task_named(request, allocation, request.query.get("task", ""))
    if user := request.query.get("user", ""):
        check_is_upgraded(request, allocation.node_id)
    question = Execute(allocation.id, task.name, command_of(request), flag(request, "tty"), user)
    return await converse(request, allocation, question)


@routes.get("/v1/client/allocation/{id}/connect")
@needs(capability_over("allocations", "alloc-exec"))
async def connect(request: web.Request) -> web.WebSocketResponse:
    allocation = row_of(request, state_of(request).allocations, "allocation")
    if not 0 < (port := number(request, "port") or 0) < 2**16:
        raise Refused("the parameter port must be from 1 to 65535")
    check_is_upgraded(request, allocation.node_id)
    return await converse(request, allocation, Connect(allocation.id, port))


def command_of(request: web.Request) -> tuple[str, ...]:
    try:
        return msgspec.json.decode(request.query.get("command", ""), type=tuple[str, ...])
    except (msgspec.DecodeError, UnicodeError):
        raise Refused('the parameter command must be a JSON list, such as ["ls", "-l"]') from None


@routes.get(JOB_PATH + "/action")
@needs(_to_enter(capability("alloc-exec")))
async def run_action(request: web.Request) -> web.WebSocketResponse:
    allocation_id, name = request.query.get("allocID", ""), request.query.get("action", "")
    allocation = state_of(request).allocations.get(allocation_id)
    if allocation is None or allocation.job != job_of(request):
        raise NotFound(f"the job has no allocation {quoted(allocation_id)}")
    task = task_named(request, allocation, request.query.get("task", ""))
    actions = {each.name: (each.command, *each.args) for each in task.actions}
    if name not in actions:
        raise NotFound(f"the task has no action {quoted(name)}{did_you_mean(name, actions)}")
    question = Execute(allocation.id, task.name, actions[name], flag(request, "tty"))
    return await converse(request, allocation, question)


@routes.get(JOB_PATH + "/actions")
@needs(capability("read-job"))
async def list_actions(request: web.Request) -> web.Response:
    state = state_of(request)
    version = state.current_version(job_of(request))
    if version is None:
        raise no_such_job(request)
    actions = [
        {
            "Name": action.name,
            "Command": action.command,
            "Args": action.args,
            "TaskName": task.name,
            "TaskGroupName": group.name,
        }
        for group in audience_of(request).spec(version).groups
        for task in group.tasks
        for action in task.actions
    ]
    return reply(request, actions, state.index)


def new_socket(request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(
        timeout=_CLOSE_TIMEOUT_S, compress=False, max_msg_size=_MAX_FRAME_BYTES
    )
    if not socket.can_prepare(request):
        raise Refused("this route takes a WebSocket")
    return socket


async def converse(
    request: web.Request,
    allocation: Allocation,
    question: Execute | Connect,
    opened: web.WebSocketResponse | None = None,
) -> web.WebSocketResponse:
    socket = new_socket(request) if opened is None else opened
    async with ask(request, allocation.node_id, question) as call:
        await socket.prepare(request)
        complaint = await run_until(_pass_input(socket, call), _pass_output(call.answers, socket))
    code = WSCloseCode.INTERNAL_ERROR if complaint else WSCloseCode.OK
    await socket.close(code=code, message=complaint.encode())
    return socket


async def _pass_input(socket: web.WebSocketResponse, call: CallStream) -> str:
    """Returns what went wrong, if anything did."""
    async for message in socket:
        if message.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
            break
        try:
            frame = msgspec.json.decode(message.data, type=_Frame)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return "a frame must be a JSON object with stdin, with tty_size, or empty"
        stdin, size = frame.stdin or _Stdin(), frame.tty_size
        given = Input(stdin.data or b"", stdin.close, (size.height, size.width) if size else None)
        with suppress(ConnectionError):  # The other direction tells of that.
            await call.send(given)
    return ""


async def _pass_output(answers: AsyncIterator[Answer], socket: web.WebSocketResponse) -> str:
    """Returns what went wrong, if anything did."""

    async def send(frame: object) -> None:
        await socket.send_str(msgspec.json.encode(frame).decode())

    with suppress(ConnectionError):
        async for answer in answers:
            if isinstance(answer, Output):
                await send({answer.stream: {"data": answer.data}} if answer.data else {})
            elif isinstance(answer, Exited):
                await send({"stdout": {"close": True}})
                await send({"stderr": {"close": True}})
                await send({"exited": True, "result": {"exit_code": answer.code}})
                return ""
    return "the node hung up, which ends the command"
