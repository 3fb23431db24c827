"""Puts a request's question to a node."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TypeVar

from aiohttp import web

from roost.api.services import SERVICES, server_of, state_of
from roost.model.allocation import Allocation
from roost.model.commands import NotFound, Refused, Unavailable
from roost.model.job import Task
from roost.model.messages import Failure, Question
from roost.model.node import Node
from roost.model.problem import did_you_mean, quoted
from roost.server.calls import CallStream
from roost.server.sessions import NodeConnection

T = TypeVar("T")

HUNG_UP = "the node hung up before it answered"


@asynccontextmanager
async def ask(request: web.Request, node_id: str, question: Question) -> AsyncIterator[CallStream]:
    async with request.app[SERVICES].calls.ask(
        node_id, link_to(request, node_id), question
    ) as call:
        first = await anext(call.answers, Failure(503, HUNG_UP))
        if isinstance(first, Failure):
            raise {400: Refused, 404: NotFound}.get(first.status, Unavailable)(first.reason)
        yield call


async def ask_for(request: web.Request, node_id: str, question: Question, kind: type[T]) -> T:
    """For a question that has one answer."""
    async with ask(request, node_id, question) as call:
        answer = await anext(call.answers, None)
    if not isinstance(answer, kind):
        raise Unavailable(HUNG_UP)
    return answer


def check_is_upgraded(request: web.Request, node_id: str) -> None:
    """An agent of the first release would drop its link at a question that it does not know."""
    if (node := state_of(request).nodes.get(node_id)) and not node.fingerprint.copies_as:
        raise Refused(f"the node {quoted(node.name)} has a Roost that is too old for this")


def link_to(request: web.Request, node_id: str) -> NodeConnection:
    link = server_of(request).leader.sessions.link_to(node_id)
    if link is None:
        node = state_of(request).nodes.get(node_id)
        raise Unavailable(f"the node {quoted(node.name if node else node_id)} is not connected")
    return link


def node_named(request: web.Request, node_id: str) -> Node:
    node = state_of(request).nodes.get(node_id)
    if node is None:
        raise NotFound(f"node {quoted(node_id)} not found; the parameter node_id takes a whole id")
    return node


def task_named(request: web.Request, allocation: Allocation, name: str) -> Task:
    group = state_of(request).group_of(allocation)
    if (task := group.task(name)) is None:
        hint = did_you_mean(name, [each.name for each in group.tasks])
        raise Refused(f"the allocation has no task {quoted(name)}{hint}")
    return task
