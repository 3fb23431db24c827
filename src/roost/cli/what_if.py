"""`roost what-if`."""

from collections.abc import Iterator
from functools import partial
from typing import NoReturn

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Outcome
from roost.cli.describe import namespace_prefix, replica_name
from roost.cli.explanation import reason_lines
from roost.cli.job.source import FILE, read_job, variable_flags
from roost.cli.lookup import by_id_or_name, complete_node
from roost.cli.output import Json, print_heading, print_json, print_section, say, say_wrapped
from roost.model.units import HOUR, format_bytes

_PATIENCE_S = 660  # Longer than the server's own limit, whose refusal says more.
_MOST_LISTED = 20
_CHANGES = {"Moves": "move", "Starts": "start", "Stops": "stop", "Replacements": "replace"}

_nodes = partial(click.option, multiple=True, metavar="NODE", shell_complete=complete_node)


@click.command("what-if", cls=Command)
@_nodes("--drain", help="Drain this node. May be repeated.")
@click.option("--move-volumes", is_flag=True, help="The drains move their nodes' volumes too.")
@_nodes("--lose", help="This node falls silent for good. May be repeated.")
@flags.repeated("--lose-rack", metavar="RACK", help="The same as --lose-where meta.rack=RACK.")
@flags.pairs(
    "--lose-where",
    metavar="KEY=VALUE",
    help="Lose the nodes with this value. If repeated, those with all of the values.",
)
@flags.count("--add", multiple=True, help="Add this many empty nodes. Each --add takes a --like.")
@_nodes("--like", help="The node that the added ones are copies of.")
@click.option("--run", "file", type=FILE, metavar="FILE", help="Run the job in this file.")
@variable_flags
@click.option("--any-one-node", is_flag=True, help="Then lose each ready node, one at a time.")
@click.option("--all", "whole", is_flag=True, help="List everything, however long the lists.")
@flags.as_json
@flags.namespace
def command(
    drain: tuple[str, ...],
    move_volumes: bool,
    lose: tuple[str, ...],
    lose_rack: tuple[str, ...],
    lose_where: tuple[tuple[str, str], ...],
    add: tuple[int, ...],
    like: tuple[str, ...],
    file: str | None,
    variables: tuple[tuple[str, str], ...],
    variable_files: tuple[str, ...],
    any_one_node: bool,
    whole: bool,
    as_json: bool,
) -> None:
    """Say what would move, what would wait and why, and which data would be stranded.

    The server plays the change out with its real scheduler, on a copy. Nothing changes. Flags may
    be combined, and the answer covers every namespace.

    \b
    Exit status:
      0  the cluster would absorb it
      1  there is no answer, because of an error
      2  some work would wait, or some data would be stranded

    \b
    Examples:
      roost what-if --drain worker-3
      roost what-if --lose-rack r2 --add 3 --like worker-1
      roost what-if --run web.nomad.hcl --var replicas=40
      roost what-if --any-one-node
    """
    where = _conditions([*(("meta.rack", rack) for rack in lose_rack), *lose_where])
    if len(add) != len(like):
        raise click.UsageError("--add and --like go in pairs, as in --add 3 --like worker-1")
    if move_volumes and not drain:
        raise click.UsageError("--move-volumes goes with --drain")
    if (variables or variable_files) and file is None:
        raise click.UsageError("--var and --var-file go with --run")
    if not (drain or lose or where or add or file is not None or any_one_node):
        raise click.UsageError(
            "ask something: --drain, --lose, --lose-rack, --lose-where, --add, --run "
            "or --any-one-node"
        )
    job = None if file is None else read_job(file, variables, variable_files).review()
    if job:
        job.print_warnings()
    nodes = Client().get(route("nodes")) if drain or lose or like else []

    def id_of(typed: str) -> str:
        return str(by_id_or_name("node", typed, nodes)["ID"])

    question: Json = {
        "Drain": [id_of(each) for each in drain],
        "Lose": [id_of(each) for each in lose],
        "LoseWhere": where,
        "Add": [{"Like": id_of(model), "Count": n} for n, model in zip(add, like, strict=True)],
        "Job": job.document if job else None,
        "AnyOneNode": any_one_node,
    }
    if move_volumes:
        question["DrainSpec"] = {"Deadline": HOUR, "MoveVolumes": True}
    ask(question, namespace=job.spec.namespace if job else "", as_json=as_json, whole=whole)


def _conditions(pairs: list[tuple[str, str]]) -> dict[str, str]:
    where: dict[str, str] = {}
    for key, value in pairs:
        if where.setdefault(key, value) != value:
            raise click.UsageError(
                f"{key} is given two values, and no node has both; name further nodes with --lose"
            )
    return where


def ask(
    question: Json, *, namespace: str = "", as_json: bool = False, whole: bool = False
) -> NoReturn:
    """Put `question` to the server, and print its answer: the harm first, then the moves."""
    answer = Client(timeout_s=_PATIENCE_S, namespace=namespace).put(route("what-if"), question)
    if as_json:
        print_json(answer)
    else:
        _print_answer(answer, None if whole else _MOST_LISTED)
    raise click.exceptions.Exit(Outcome.SUCCEEDED if answer["Absorbed"] else Outcome.UNPLACED)


def _print_answer(answer: Json, limit: int | None) -> None:
    say(answer["Headline"], "green" if answer["Absorbed"] else "yellow")
    changes = [_change(each, verb) for name, verb in _CHANGES.items() for each in answer[name]]
    sections = {
        "Nodes lost": [[", ".join(answer["LostNodes"])]] if len(answer["LostNodes"]) > 1 else [],
        "Would wait": [list(_wait_lines(each)) for each in answer["Waits"]],
        "Stranded data": [[each["Text"]] for each in answer["Stranded"]],
        "Not absorbed": [list(_failure_lines(each)) for each in answer["Failures"]],
        "Waiting already": [list(_wait_lines(each)) for each in answer["AlreadyWaiting"]],
    }
    for title, entries in sections.items():
        if entries:
            print_heading(title)
            for line in (line for entry in entries[:limit] for line in entry):
                say_wrapped(f"  {line}")
            _print_rest(len(entries), limit)
    copied = [_copy(each) for each in answer.get("MovedVolumes", ())]
    print_section("Volumes", copied[:limit])
    _print_rest(len(copied), limit)
    print_section("Replicas", changes[:limit])
    _print_rest(len(changes), limit)
    print_heading("Assuming")
    for sentence in answer["Assumptions"]:
        say_wrapped(f"  {sentence}")


def _print_rest(total: int, limit: int | None) -> None:
    if limit and total > limit:
        say(f"... and {total - limit:,} more, which `roost what-if --all` lists.")


def _change(entry: Json, verb: str) -> Json:
    return {"Replica": replica_name(entry), "Would": verb, "From": entry["From"], "To": entry["To"]}


def _copy(entry: Json) -> Json:
    size = "" if entry["SizeBytes"] is None else format_bytes(entry["SizeBytes"])
    name = namespace_prefix(entry) + entry["Name"]
    return {"Volume": name, "Size": size, "From": entry["From"], "To": entry["To"]}


def _wait_lines(wait: Json) -> Iterator[str]:
    yield namespace_prefix(wait) + wait["Headline"]
    yield from (f"  {line}" for line in reason_lines(wait))


def _failure_lines(failure: Json) -> Iterator[str]:
    yield f"Without {failure['NodeName']}: {failure['Headline']}"
    yield from (f"  {line}" for wait in failure["Waits"] for line in _wait_lines(wait))
    yield from (f"  {each['Text']}" for each in failure["Stranded"])
