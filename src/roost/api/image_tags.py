"""Asks nodes what the tags of a stack's images mean now. They have the logins; a server has none.

The deploy goes on if none can tell.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from aiohttp import web

from roost.api.routes.client.asking import ask_for
from roost.api.services import state_of
from roost.core.images import tagged_tasks, with_pins
from roost.model.commands import Refused
from roost.model.job import Job
from roost.model.messages import ResolvedImage, ResolveImage
from roost.model.node import Node
from roost.model.problem import quoted
from roost.model.registration import job_key
from roost.state.committed import Committed

PATIENCE_S = 10.0
# Registries count each look-up against their rate limits, so a node has this long to itself.
HEAD_START_S = 2.0
_MOST_NODES = 5
_AT_ONCE = 16


class _Lookup:
    """One name's. It ends with the first digest, or when every node has failed."""

    def __init__(self, name: str, nodes: Sequence[Node]) -> None:
        self._name, self._nodes = name, nodes
        self.digest = ""
        self._failure = ""

    @property
    def warning(self) -> str:
        if self.digest or not self._nodes:
            return ""
        cause = self._failure or f"no answer came within {PATIENCE_S:g} s"
        return (
            f"cannot look up the image {quoted(self._name)}: {cause}. "
            "The service keeps the image that it has, or takes what its first pull finds"
        )

    async def run(self, request: web.Request, turns: asyncio.Semaphore) -> None:
        waiting, asking = list(self._nodes), set[asyncio.Task[None]]()
        async with turns, asyncio.TaskGroup() as tasks:
            while (waiting or asking) and not self.digest:
                if waiting:
                    asking.add(tasks.create_task(self._ask(request, waiting.pop(0))))
                _, asking = await asyncio.wait(
                    asking, timeout=HEAD_START_S, return_when=asyncio.FIRST_COMPLETED
                )
            for each in asking:
                each.cancel()

    async def _ask(self, request: web.Request, node: Node) -> None:
        try:
            answer = await ask_for(request, node.id, ResolveImage(self._name), ResolvedImage)
        except Refused as refusal:
            self._failure = self._failure or f"on node {quoted(node.name)}, {refusal}"
        else:
            self.digest = answer.digest


async def resolve_images(
    request: web.Request, jobs: Sequence[Job]
) -> tuple[list[Job], dict[str, str]]:
    """The jobs with their images pinned, and a warning by the id of each that has one left."""
    users: dict[tuple[str, str], list[Job]] = {}
    for job in jobs:
        for *_, name in tagged_tasks(job):
            users.setdefault((job.node_pool, name), []).append(job)
    state = state_of(request)
    lookups = {key: _Lookup(key[1], _nodes_to_ask(state, each)) for key, each in users.items()}
    await _run(request, lookups.values())

    def digest_for(job: Job, _group: object, _task: object, name: str) -> str:
        return lookups[job.node_pool, name].digest

    warnings = {
        job.id: each.warning for key, each in lookups.items() if each.warning for job in users[key]
    }
    return [with_pins(job, partial(digest_for, job)) for job in jobs], warnings


async def find_in_registries(request: web.Request, names: Sequence[str]) -> list[str]:
    """Those of the names that a node of the default pool could pull."""
    nodes = _nodes_to_ask(state_of(request), [Job()])
    lookups = {name: _Lookup(name, nodes) for name in names}
    await _run(request, lookups.values())
    return [name for name, each in lookups.items() if each.digest]


async def _run(request: web.Request, lookups: Iterable[_Lookup]) -> None:
    turns = asyncio.Semaphore(_AT_ONCE)
    with suppress(TimeoutError):
        async with asyncio.timeout(PATIENCE_S):
            await asyncio.gather(*(each.run(request, turns) for each in lookups))


def _nodes_to_ask(state: Committed, jobs: Sequence[Job]) -> list[Node]:
    """Of the jobs' pool. Those that have pulled for them come first, since they have a login."""
    keys = (job_key(job.namespace, job.id) for job in jobs)
    proven = {
        a.node_id for key in keys for a in state.allocations_of_job[key] if a.observed.has_images
    }

    def can_tell(node: Node) -> bool:
        facts, driver = node.fingerprint, node.fingerprint.drivers.get("docker")
        is_able = facts.resolves_images and driver is not None and driver.detected
        return is_able and node.status == "ready" and jobs[0].node_pool in ("all", facts.node_pool)

    able = sorted(filter(can_tell, state.nodes), key=lambda node: node.id not in proven)
    return able[:_MOST_NODES]
