"""From what a user typed to the one job, allocation or node that it means.

An exact name wins. Otherwise a prefix must fit exactly one, and the error lists those that it fits.
"""

import re
from collections.abc import Callable, Collection, Mapping

import click

from roost.cli.client import Client, route
from roost.cli.command import Failure
from roost.cli.output import Json, printable, short
from roost.model.problem import did_you_mean, quoted

_MOST_LISTED = 10
_COMPLETION_TIMEOUT_S = 2

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def find_job(client: Client, typed: str) -> str:
    names = [job["ID"] for job in client.get(route("jobs"), prefix=typed)]
    return pick("job", typed, names or [job["ID"] for job in client.get(route("jobs"))])


def find_allocation(client: Client, typed: str) -> str:
    found = {a["ID"]: f"{a['ID']} ({a['Name']})" for a in _allocations_starting(client, typed)}
    return _only("allocation", typed, found)


def find_node(client: Client, typed: str) -> str:
    nodes = client.get(route("nodes"))
    exact = [node for node in nodes if typed in (node["ID"], node["Name"])]
    fitting = exact or [
        n for n in nodes if n["ID"].startswith(typed) or n["Name"].startswith(typed)
    ]
    found = {node["ID"]: f"{short(node['ID'])} ({node['Name']})" for node in fitting}
    return _only("node", typed, found, did_you_mean(typed, (node["Name"] for node in nodes)))


def pick(noun: str, typed: str | None, names: Collection[str]) -> str:
    """The one of `names` that `typed` means. Nothing need be typed if there is only one."""
    if typed is None:
        if len(names) != 1:
            raise Failure(f"name the {noun}, one of: {_listed(names)}")
        return next(iter(names))
    if typed in names:
        return typed
    found = {name: name for name in names if name.startswith(typed)}
    return _only(noun, typed, found, "" if found else did_you_mean(typed, names))


def _only(noun: str, typed: str, found: Mapping[str, str], hint: str = "") -> str:
    if not found or not typed:
        raise Failure(f"no {noun} matches {quoted(typed)}{hint}")
    if len(found) > 1:
        raise Failure(f"{quoted(typed)} matches {len(found)} {noun}s: {_listed(found.values())}")
    return next(iter(found))


def _listed(names: Collection[str]) -> str:
    more = ", ..." if len(names) > _MOST_LISTED else ""
    return printable(", ".join(sorted(names)[:_MOST_LISTED])) + more


def _allocations_starting(client: Client, typed: str) -> list[Json]:
    # The API takes a prefix of whole bytes, so an odd digit is compared here.
    whole_bytes = re.match("([0-9a-f]{2}){0,4}", typed)
    if whole_bytes is None or not re.fullmatch("[0-9a-f-]*", typed):
        return []
    listed = client.get(route("allocations"), prefix=whole_bytes[0], task_states="false")
    return [allocation for allocation in listed if allocation["ID"].startswith(typed)]


def _completer(words: Callable[[Client, str], list[str]]) -> Completer:
    def complete(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
        try:
            offered = words(Client(timeout_s=_COMPLETION_TIMEOUT_S), typed)
        except Failure:
            return []
        # Shells paste a completion in as it is, so only words that need no quoting are offered.
        return [w for w in offered if w.startswith(typed) and re.fullmatch(r"[\w./-]+", w)]

    return complete


@_completer
def complete_job(client: Client, typed: str) -> list[str]:
    return [job["ID"] for job in client.get(route("jobs"), prefix=typed)]


@_completer
def complete_allocation(client: Client, typed: str) -> list[str]:
    found = [allocation["ID"] for allocation in _allocations_starting(client, typed)]
    return [each if len(typed) > len(short(each)) else short(each) for each in found]


@_completer
def complete_node(client: Client, typed: str) -> list[str]:
    nodes = client.get(route("nodes"))
    return [node["Name"] for node in nodes] + [short(node["ID"]) for node in nodes if typed]
