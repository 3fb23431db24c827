"""`roost rebalance`."""

import time
from collections import Counter

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Outcome
from roost.cli.describe import group_name, replica_name
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_job, confirm, find_job
from roost.cli.output import Json, print_json, print_table, say, say_wrapped
from roost.model.problem import counted, quoted

_POLL_S = 0.5
_QUIET_S = 30  # With no move under way for so long, something else holds the others up.
_UNFINISHED = ("waiting", "moving")


@click.command("rebalance", cls=Command)
@click.argument("jobs", nargs=-1, metavar="[JOB]...", shell_complete=complete_job)
@click.option("--dry-run", is_flag=True, help="Show the moves, and make none.")
@click.option("--yes", "-y", is_flag=True, help="Make the moves without asking.")
@click.option("--cancel", is_flag=True, help="Call off the moves that have not begun.")
@flags.detach
@flags.as_json
@flags.namespace
def command(
    jobs: tuple[str, ...], dry_run: bool, yes: bool, cancel: bool, detach: bool, as_json: bool
) -> None:
    """Spread the replicas of services onto new or returned nodes.

    It shows its moves and asks, then makes them within each group's migrate limit. Without JOB it
    looks at every job in the namespace. Ctrl-C ends the watching, and not the moves.

    \b
    Exit status:
      0  every move was made, or there was none to make
      1  it was refused, a move was dropped, or a successor did not become healthy

    \b
    Examples:
      roost rebalance --dry-run
      roost rebalance web api
      roost rebalance --cancel
    """
    if cancel and dry_run:
        raise click.UsageError("give only one of --cancel and --dry-run")
    if as_json and not (yes or dry_run or cancel):
        raise click.UsageError("--json cannot ask; add --yes or --dry-run")
    client = Client()
    named = [{"JobID": find_job(client, each)} for each in jobs]
    asked = {"Cancel": True} if cancel else {"DryRun": True}
    shown = client.put(route("rebalance"), {"Jobs": named, **asked})
    if not as_json:
        _print_plan(shown)
    if dry_run or not shown["Moves"]:
        if as_json:
            print_json(shown)
        return
    if not yes:
        question = f"Move {counted(len(shown['Moves']), 'replica')}?"
        confirm(question, "nothing was moved; add --yes to make these moves")
    moves = [{key: each[key] for key in ("AllocID", "ToID")} for each in shown["Moves"]]
    accepted = client.put(route("rebalance"), {"Moves": moves})
    follower = _Follower(client, accepted, is_quiet=as_json)
    if not detach:
        follower.follow()
    if as_json:
        told = {"Headline": follower.summary(), "Moves": follower.moves()}
        print_json(accepted | told | {"LeftAlone": shown["LeftAlone"]})
    else:
        say(follower.summary(), "green" if follower.went_well else "yellow")
    raise click.exceptions.Exit(Outcome.SUCCEEDED if follower.went_well else Outcome.FAILED)


def _print_plan(plan: Json) -> None:
    moves = plan["Moves"]
    print_table([{"Replica": replica_name(m), "From": m["From"], "To": m["To"]} for m in moves])
    for each in plan["Dropped"]:
        say_wrapped(f"{_move_text(each)}: {each['Text']}")
    for each in plan["LeftAlone"]:
        say_wrapped(f"{group_name(each)}: {each['Text']}")
    say(plan["Headline"])


def _move_text(move: Json) -> str:
    return f"{replica_name(move)} from {move['From']} to {move['To']}"


class _Follower:
    """Tells of each change in a move's status."""

    def __init__(self, client: Client, accepted: Json, is_quiet: bool) -> None:
        self._client, self._rebalance, self._is_quiet = client, accepted["Rebalance"], is_quiet
        self._moves = {each["AllocID"]: each | {"Status": "waiting"} for each in accepted["Moves"]}
        for each in accepted["Dropped"]:
            self._note(each | {"Status": "dropped"})

    @property
    def went_well(self) -> bool:
        return not self._with("dropped", "failed")

    def moves(self) -> list[Json]:
        return list(self._moves.values())

    def follow(self) -> None:
        """Until all are over, or nothing moves in the wake of a successor that failed."""
        active_s = time.monotonic()
        while self._with(*_UNFINISHED):
            self._refresh()
            if self._with("moving"):
                active_s = time.monotonic()
            elif self._with("failed"):
                break
            elif time.monotonic() - active_s > _QUIET_S:
                self._point_to_why()
                active_s = float("inf")
            if self._with(*_UNFINISHED):
                time.sleep(_POLL_S)
        self._point_to_why()

    def summary(self) -> str:
        statuses = Counter(each["Status"] for each in self._moves.values())
        order = ("moved", "moving", "waiting", "failed", "dropped")
        counts = ", ".join(f"{statuses[each]} {each}" for each in order if statuses[each])
        more = " `roost rebalance --cancel` calls off what waits." if statuses["waiting"] else ""
        return f"Replicas: {counts}.{more}"

    def _refresh(self) -> None:
        answer = self._client.get(route("rebalance"), rebalance=self._rebalance)
        now = {each["AllocID"]: each for each in answer["Moves"]}
        for each in self._with(*_UNFINISHED):
            gone = each | {"Status": "dropped", "Text": "Its allocation is no longer on record."}
            if (news := now.get(each["AllocID"], gone))["Status"] != each["Status"]:
                self._note(news)

    def _note(self, move: Json) -> None:
        self._moves[move["AllocID"]] = move
        self._say(f"{_move_text(move)}: {move['Status']}. {move['Text']}".rstrip())

    def _point_to_why(self) -> None:
        for job, space in sorted({(m["JobID"], m["Namespace"]) for m in self._with("waiting")}):
            self._say(f"Moves of job {quoted(job)} wait. `{why_command(job, space)}` says why.")

    def _with(self, *statuses: str) -> list[Json]:
        return [each for each in self._moves.values() if each["Status"] in statuses]

    def _say(self, line: str) -> None:
        if not self._is_quiet:
            say_wrapped(line)
