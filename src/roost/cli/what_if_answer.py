"""Puts a what-if question to the server, and prints the answer: the harm first, then the moves."""

from collections.abc import Iterator
from typing import NoReturn

import click

from roost.cli.client import Client, route
from roost.cli.explanation import reason_lines
from roost.cli.output import Json, print_heading, print_json, print_table, say, say_wrapped
from roost.cli.rollout.verdict import Outcome

_PATIENCE_S = 660  # Longer than the server's own limit, whose refusal says more.
_MOST_LISTED = 20
_CHANGES = {"Moves": "move", "Starts": "start", "Stops": "stop", "Replacements": "replace"}


def ask(
    question: Json, *, namespace: str = "", as_json: bool = False, whole: bool = False
) -> NoReturn:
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
    if changes:
        print_heading("Replicas")
        print_table(changes[:limit])
        _print_rest(len(changes), limit)
    print_heading("Assuming")
    for sentence in answer["Assumptions"]:
        say_wrapped(f"  {sentence}")


def _print_rest(total: int, limit: int | None) -> None:
    if limit and total > limit:
        say(f"... and {total - limit:,} more, which `roost what-if --all` lists.")


def _in_namespace(entry: Json) -> str:
    return "" if entry["Namespace"] == "default" else f"{entry['Namespace']}/"


def _change(entry: Json, verb: str) -> Json:
    name = f"{_in_namespace(entry)}{entry['JobID']}.{entry['Group']}[{entry['Slot']}]"
    return {"Replica": name, "Would": verb, "From": entry["From"], "To": entry["To"]}


def _wait_lines(wait: Json) -> Iterator[str]:
    yield _in_namespace(wait) + wait["Headline"]
    yield from (f"  {line}" for line in reason_lines(wait))


def _failure_lines(failure: Json) -> Iterator[str]:
    yield f"Without {failure['NodeName']}: {failure['Headline']}"
    yield from (f"  {line}" for wait in failure["Waits"] for line in _wait_lines(wait))
    yield from (f"  {each['Text']}" for each in failure["Stranded"])
