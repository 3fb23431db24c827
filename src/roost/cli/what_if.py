"""`roost what-if`."""

from functools import partial
from operator import itemgetter

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.job.source import FILE, read_job, variable_flags
from roost.cli.lookup import by_id_or_name, complete_node
from roost.cli.output import Json
from roost.cli.what_if_answer import ask

_nodes = partial(click.option, multiple=True, metavar="NODE", shell_complete=complete_node)


@click.command("what-if", cls=Command)
@_nodes("--drain", help="Drain this node. May be repeated.")
@_nodes("--lose", help="This node falls silent for good. May be repeated.")
@click.option(
    "--lose-rack", multiple=True, metavar="RACK", help="The same as --lose-where meta.rack=RACK."
)
@click.option(
    "--lose-where",
    type=flags.name_and_value,
    multiple=True,
    metavar="KEY=VALUE",
    help="Lose the nodes with this value. If repeated, those with all of the values.",
)
@click.option(
    "--add",
    type=flags.positive_number,
    multiple=True,
    metavar="N",
    help="Add this many empty nodes. Each --add takes a --like.",
)
@_nodes("--like", help="The node that the added ones are copies of.")
@click.option("--run", "file", type=FILE, metavar="FILE", help="Run the job in this file.")
@variable_flags
@click.option("--any-one-node", is_flag=True, help="Then lose each ready node, one at a time.")
@click.option("--all", "whole", is_flag=True, help="List everything, however long the lists.")
@flags.as_json
@flags.namespace
def command(
    drain: tuple[str, ...],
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
        return str(by_id_or_name("node", typed, nodes, itemgetter("Name"))["ID"])

    question: Json = {
        "Drain": [id_of(each) for each in drain],
        "Lose": [id_of(each) for each in lose],
        "LoseWhere": where,
        "Add": [{"Like": id_of(model), "Count": n} for n, model in zip(add, like, strict=True)],
        "Job": job.document if job else None,
        "AnyOneNode": any_one_node,
    }
    ask(question, namespace=job.spec.namespace if job else "", as_json=as_json, whole=whole)


def _conditions(pairs: list[tuple[str, str]]) -> dict[str, str]:
    where: dict[str, str] = {}
    for key, value in pairs:
        if where.setdefault(key, value) != value:
            raise click.UsageError(
                f"{key} is given two values, and no node has both; name further nodes with --lose"
            )
    return where
