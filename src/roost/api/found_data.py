"""Asks nodes whether the paths that a stack binds for the first time hold data already.

That is so when the stack ran under Compose before. A node that does not answer in time is left out.
"""

import asyncio
from contextlib import suppress

from aiohttp import web

from roost.api.routes.client.asking import ask_for
from roost.api.services import server_of, state_of
from roost.model.allowances import Need
from roost.model.binds import tying_binds, written_paths
from roost.model.commands import Refused
from roost.model.job import Job
from roost.model.messages import FindData, FoundData
from roost.model.node import Fingerprint
from roost.model.volume import KEPT

_PATIENCE_S = 3  # For each node, so that a large cluster's last ones are asked too.
_AT_ONCE = 50


async def find_data(request: web.Request, job: Job) -> dict[str, tuple[str, ...]]:
    """The paths that have data, by each node that answered."""
    state = state_of(request)
    written = (path for group in job.groups for path in written_paths(tying_binds(job, group)))
    plain = (path for path in written if "${" not in path and not path.startswith(KEPT))
    paths = tuple(path for path in plain if not state.binds_of_path[job.namespace, path])
    nodes = [each.id for each in state.nodes if _allows(each.fingerprint, paths)] if paths else []
    if len(nodes) < 2:  # There is nothing to choose.
        return {}
    return await ask_nodes(request, nodes, paths)


async def ask_nodes(
    request: web.Request, node_ids: list[str], paths: tuple[str, ...]
) -> dict[str, tuple[str, ...]]:
    sessions = server_of(request).leader.sessions
    found: dict[str, tuple[str, ...]] = {}
    turns = asyncio.Semaphore(_AT_ONCE)

    async def ask(node_id: str) -> None:
        async with turns:
            with suppress(Refused, TimeoutError):
                async with asyncio.timeout(_PATIENCE_S):
                    answer = await ask_for(request, node_id, FindData(paths), FoundData)
                found[node_id] = tuple(each for each in paths if each in answer.paths)

    await asyncio.gather(*map(ask, filter(sessions.finds_data, node_ids)))
    return found


def _allows(node: Fingerprint, paths: tuple[str, ...]) -> bool:
    needs = [Need("host-path", each) for each in paths]
    return any(each.allowances.meet(need) for each in node.drivers.values() for need in needs)
