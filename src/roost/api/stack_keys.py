"""The variable in which a stack keeps the key that versions its configs and secrets.

In format 1 that variable was all of a stack's record. Such a stack is adopted as soon as any route
of stacks is asked, since only the API can decrypt it.
"""

from contextlib import suppress

from aiohttp import web

from roost.api.routes.variables import items_of, seal
from roost.api.services import execute, state_of
from roost.model.commands import AdoptStack, Refused
from roost.model.stack_records import SealedFile, stack_key
from roost.model.variable import STACK_RECORDS, Variable


async def sealed_file(
    request: web.Request, namespace: str, path: str, items: dict[str, str]
) -> SealedFile:
    return SealedFile(path, *await seal(request, namespace, path, items))


async def sealed_key(request: web.Request, namespace: str, name: str, key: str) -> SealedFile:
    # An older command line refuses a format that it does not know, and so cannot undo a deploy.
    return await sealed_file(request, namespace, STACK_RECORDS + name, {"format": "2", "key": key})


async def adopt_stacks(request: web.Request) -> None:
    state = state_of(request)
    for namespace in [each.spec.name for each in state.namespaces]:
        for variable in list(state.variables_in_folder[namespace, STACK_RECORDS]):
            name = variable.path.removeprefix(STACK_RECORDS)
            if not state.stacks.get(stack_key(namespace, name)):
                # It is locked, or no record, or another request was quicker.
                with suppress(Refused, KeyError):
                    await execute(request, await _adoption(request, name, variable))


async def _adoption(request: web.Request, name: str, variable: Variable) -> AdoptStack:
    items = items_of(request, variable)
    networks, volumes, jobs = (tuple(items[e].split()) for e in ("networks", "volumes", "jobs"))
    key = await sealed_key(request, variable.namespace, name, items["key"])
    return AdoptStack(variable.namespace, name, networks, volumes, jobs, key, variable.modify_index)
