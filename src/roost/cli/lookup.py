"""From what a user typed to the one job, node, volume or other thing that it means.

An exact name wins. Otherwise a prefix must fit exactly one, and the error lists those that it fits.
"""

import re
import sys
from collections.abc import Callable, Collection, Mapping
from operator import itemgetter

import click

from roost.cli.client import Client, Forbidden, route
from roost.cli.command import Failure
from roost.cli.output import Json, printable, say, short
from roost.model.problem import did_you_mean, quoted

_MOST_LISTED = 10
_COMPLETION_TIMEOUT_S = 2

Completer = Callable[[click.Context, click.Parameter, str], list[str]]


def check_one_namespace(client: Client, noun: str) -> None:
    if client.namespace == "*":
        raise Failure(f'"*" is for lists; name the namespace that the {noun} is in')


def find_job(client: Client, typed: str) -> str:
    check_one_namespace(client, "job")
    names = [job["ID"] for job in client.get(route("jobs"), prefix=typed)]
    return pick("job", typed, names or [job["ID"] for job in client.get(route("jobs"))])


def find_allocation(client: Client, typed: str) -> str:
    found = {a["ID"]: f"{a['ID']} ({a['Name']})" for a in _allocations_starting(client, typed)}
    return _only("allocation", typed, found)


def find_node(client: Client, typed: str) -> Json:
    return by_id_or_name("node", typed, client.get(route("nodes")))


def node_names(client: Client) -> dict[str, str]:
    """By id. They are only a courtesy, so a token that may not read nodes gets none."""
    try:
        return {each["ID"]: each["Name"] for each in client.get(route("nodes"))}
    except Forbidden:
        return {}


def list_volumes(client: Client, node: str | None = None, with_copies: bool = False) -> list[Json]:
    """The volumes of `node`, or of all, each with a `NodeName` that the API does not give."""
    names = node_names(client)
    node_id = None if node is None else find_node(client, node)["ID"]
    volumes = [
        volume | {"NodeName": names.get(volume["NodeID"], short(volume["NodeID"]))}
        for volume in client.get(route("volumes"), type="host", all=with_copies) or ()
        if node_id in (None, volume["NodeID"])
    ]
    return sorted(volumes, key=itemgetter("Name", "NodeName"))


def find_deployment(client: Client, typed: str) -> Json:
    """A job's name stands for its latest deployment. A whole name outranks the start of an id."""
    jobs = [job["ID"] for job in client.get(route("jobs"))]
    by_id = {each["ID"]: each for each in client.get(route("deployments"))}
    found = {typed: typed}
    if typed not in jobs:
        found = {name: name for name in jobs if name.startswith(typed)}
        found |= {i: f"{short(i)} (of {by_id[i]['JobID']})" for i in by_id if i.startswith(typed)}
    meant = _only("deployment", typed, found, did_you_mean(typed, jobs))
    latest: Json | None = by_id.get(meant) or client.get(route("job", meant, "deployment"))
    if latest is None:
        raise Failure(f"job {quoted(meant)} has no deployment")
    return latest


def confirm_guess(typed: str, verb: str, name: str, identifier: str = "") -> None:
    """Ask before harm is done to something that was named by less than its name or short id."""
    is_whole = typed == name or (identifier and typed.startswith(short(identifier)))
    if is_whole or click.get_current_context().meta["yes"]:
        return
    whole = name if name.startswith(typed) else f"{short(identifier)} ({name})"
    confirm(
        f"{verb.capitalize()} {quoted(name)}?",
        f"{quoted(typed)} is only the start of {quoted(whole)}; add --yes to {verb} it",
    )


def confirm(question: str, refusal: str) -> None:
    """Fails with `refusal` where there is nobody to ask."""
    if not (sys.stdin and sys.stdin.isatty()):
        raise Failure(refusal)
    if not click.confirm(question):
        raise Failure("nothing was changed")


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


def by_id(noun: str, typed: str, rows: list[Json]) -> Json:
    found = {row["ID"]: row for row in rows}
    return found[pick(noun, typed, found)]


def by_id_or_name(
    noun: str, typed: str, rows: list[Json], label: Callable[[Json], str] = itemgetter("Name")
) -> Json:
    exact = [row for row in rows if typed in (row["ID"], row["Name"])]
    fitting = exact or [r for r in rows if r["ID"].startswith(typed) or r["Name"].startswith(typed)]
    found = {row["ID"]: f"{short(row['ID'])} ({label(row)})" for row in fitting}
    meant = _only(noun, typed, found, did_you_mean(typed, (row["Name"] for row in rows)))
    return next(row for row in fitting if row["ID"] == meant)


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


def completer(words: Callable[[Client, str], list[str]]) -> Completer:
    def complete(context: click.Context, param: click.Parameter, typed: str) -> list[str]:
        try:
            with context.scope(cleanup=False):
                offered = words(Client(timeout_s=_COMPLETION_TIMEOUT_S), typed)
        except Failure:
            return []
        # Shells paste a completion in as it is, so only words that need no quoting are offered.
        return [w for w in offered if w.startswith(typed) and re.fullmatch(r"[\w./-]+", w)]

    return complete


@completer
def complete_job(client: Client, typed: str) -> list[str]:
    return [job["ID"] for job in client.get(route("jobs"), prefix=typed)]


@completer
def complete_allocation(client: Client, typed: str) -> list[str]:
    found = [allocation["ID"] for allocation in _allocations_starting(client, typed)]
    return [each if len(typed) > len(short(each)) else short(each) for each in found]


@completer
def complete_node(client: Client, typed: str) -> list[str]:
    nodes = client.get(route("nodes"))
    return [node["Name"] for node in nodes] + [short(node["ID"]) for node in nodes if typed]


@completer
def complete_deployment(client: Client, typed: str) -> list[str]:
    deployments = client.get(route("deployments"))
    jobs = sorted({each["JobID"] for each in deployments})
    return jobs + [short(each["ID"]) for each in deployments if typed]


def pick_stack(client: Client, typed: str | None) -> Json:
    """Its entry in the list of stacks."""
    check_one_namespace(client, "stack")
    stacks = {each["Name"]: each for each in client.get(route("stacks"))}
    if not stacks:
        raise Failure("there are no stacks; deploy one with `roost stack deploy FILE`")
    stack: Json = stacks[pick("stack", typed, stacks)]
    return stack


def volumes_of(client: Client, stack: Json) -> list[Json]:
    """One that is a slot's own has the slot's number after the name that the stack knows."""
    if not stack["Volumes"]:
        return []
    return [
        each for each in list_volumes(client) if each["Name"].partition("[")[0] in stack["Volumes"]
    ]


class NamedKind:
    """Things that have a name and no id, and that the API lists at one path."""

    def __init__(self, noun: str, *path: str) -> None:
        self._noun, self._path = noun, route(*path)
        self.complete = completer(lambda client, _: self.names(client))

    def names(self, client: Client) -> list[str]:
        return [each["Name"] for each in client.get(self._path)]

    def find(self, client: Client, typed: str) -> str:
        return pick(self._noun, typed, self.names(client))

    def delete(self, typed: str, *path: str, verb: str = "delete") -> None:
        """The whole of a `delete` command. `path` is what comes before the name in its route."""
        client = Client()
        name = self.find(client, typed)
        confirm_guess(typed, verb, name)
        client.delete(route(*path, name))
        say(f"{self._noun.capitalize()} {quoted(name)} is {verb}d.")


NAMESPACES = NamedKind("namespace", "namespaces")
POOLS = NamedKind("node pool", "node", "pools")
STACKS = NamedKind("stack", "stacks")
