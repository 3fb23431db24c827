"""`roost node drain`."""

from collections.abc import Iterable
from contextlib import suppress

import click

from roost.cli import flags
from roost.cli.client import Client, Forbidden, NotFound, route
from roost.cli.command import Command, Failure, Outcome
from roost.cli.describe import allocation_status, holds_resources, lacks_a_place
from roost.cli.explanation import why_command
from roost.cli.lookup import complete_node, confirm_guess, find_node
from roost.cli.output import Json, moment, printable, say, short, warn
from roost.cli.volume.moves import MoveReporter
from roost.cli.what_if import ask
from roost.model.problem import quoted
from roost.model.units import HOUR

_AT_ONCE, _NEVER = -1, 0  # As the API spells these deadlines.


@click.command("drain", cls=Command)
@click.argument("node", shell_complete=complete_node)
@flags.duration("--deadline", help="Stop whatever is left after this long. Default: 1h.")
@click.option("--no-deadline", is_flag=True, help="Wait for however long it takes.")
@click.option("--force", is_flag=True, help="Stop everything at once.")
@click.option("--ignore-system", is_flag=True, help="Leave system jobs running.")
@click.option("--move-volumes", is_flag=True, help="Move its volumes too, each with its tasks.")
@click.option("--enable", is_flag=True, help="Start a drain. This is the default.")
@click.option("--disable", is_flag=True, help="End the drain, and let the node take work again.")
@click.option("--keep-ineligible", is_flag=True, help="With --disable: still give it no new work.")
@click.option("--dry-run", is_flag=True, help="Only say what it would do, as `roost what-if` does.")
@flags.detach
@flags.yes
def command(
    node: str,
    deadline: int | None,
    no_deadline: bool,
    force: bool,
    ignore_system: bool,
    move_volumes: bool,
    enable: bool,
    disable: bool,
    keep_ineligible: bool,
    dry_run: bool,
    detach: bool,
) -> None:
    """Move the work of NODE elsewhere, and follow that until the node is empty.

    Services move as their migrate blocks allow, batch work may finish, and system jobs stop last.
    The node takes no new work until --disable. Ctrl-C ends the watching, and not the drain.

    \b
    Exit status:
      0  the drain is complete
      1  it was refused, or someone ended it
      2  it is complete, but some of the work has no place elsewhere, or a volume could not move

    \b
    Examples:
      roost node drain --dry-run worker-3
      roost node drain --deadline 10m worker-3
      roost node drain --move-volumes worker-3
      roost node drain --disable worker-3
    """
    deadlines = sum((deadline is not None, no_deadline, force))
    if deadlines > 1:
        raise click.UsageError("give only one of --deadline, --no-deadline and --force")
    if disable and (enable or deadlines or ignore_system or move_volumes or dry_run):
        raise click.UsageError("--disable goes with none of the flags that start a drain")
    if keep_ineligible and not disable:
        raise click.UsageError("--keep-ineligible goes with --disable")
    client = Client()
    found = find_node(client, node)
    path, name = route("node", found["ID"], "drain"), f"Node {quoted(found['Name'])}"
    if disable:
        client.put(path, {"DrainSpec": None, "MarkEligible": not keep_ineligible})
        say(f"{name} is not draining{'' if keep_ineligible else ', and is eligible for work'}.")
        return
    deadline_ns = _AT_ONCE if force else _NEVER if no_deadline else deadline or HOUR
    spec = {"Deadline": deadline_ns, "IgnoreSystemJobs": ignore_system, "MoveVolumes": move_volumes}
    if dry_run:
        ask({"Drain": [found["ID"]], "DrainSpec": spec})
    confirm_guess(node, "drain", found["Name"], found["ID"])
    before = client.get(route("node", found["ID"], "allocations")) or ()
    if not move_volumes and _tell_stranded(client, found):
        say("--move-volumes takes volumes along.")
    client.put(path, {"DrainSpec": spec})
    say(f"{name} is draining. `roost why` says what any work waits for.")
    if not detach:
        progress = _Progress(client, filter(holds_resources, before))
        raise click.exceptions.Exit(_follow(client, found, progress, move_volumes))


class _Progress:
    """Tells of each allocation's changes, and of each job whose moved work has no place."""

    def __init__(self, client: Client, allocations: Iterable[Json]) -> None:
        self.unplaced_jobs: set[tuple[str, str]] = set()
        self._client = client
        self._statuses = {each["ID"]: allocation_status(each) for each in allocations}

    def tell(self, allocations: list[Json], started_ns: int) -> None:
        for each in allocations:
            status = allocation_status(each)
            if status != self._statuses.get(each["ID"], status):
                self._statuses[each["ID"]] = status
                say(f"{each['Name']} ({short(each['ID'])}): {status}")
        # From the drain's start, which is earlier than this command if it only changed the drain.
        recent = (each for each in allocations if each["ModifyTime"] >= started_ns)
        orphaned = {
            (a["JobID"], a["Namespace"])
            for a in recent
            if a["DesiredStatus"] != "run" and not a["NextAllocation"]
        }
        unplaced = {
            (job, space)
            for job, space in orphaned
            if lacks_a_place(
                self._client.get(route("job", job, "evaluations"), namespace=space) or ()
            )
        }
        for job, namespace in sorted(unplaced - self.unplaced_jobs):
            say(
                f"Job {quoted(job)} has no place elsewhere. "
                f"`{why_command(job, namespace)}` says why.",
                "yellow",
            )
        self.unplaced_jobs = unplaced


def _tell_stranded(client: Client, node: Json) -> bool:
    """Returns whether a volume is among it."""
    stranded = []
    with suppress(NotFound):  # An older server cannot tell.
        stranded = client.get(route("node", node["ID"], "stranded"))
    for each in stranded:
        warn(printable(each["Text"]))
    return any(each["Volume"] and each["Volume"][0] != "/" for each in stranded)


class _Moves:
    def __init__(self, client: Client, node: Json) -> None:
        self._client, self._node_id, self._reporter = client, node["ID"], MoveReporter()
        self.stuck: set[str] = set()  # The volumes whose latest move has not succeeded.

    def tell(self, asked_ns: int) -> None:
        with suppress(Forbidden):
            for each in self._client.get(route("volumes", "moves"), namespace="*") or ():
                if each["FromNodeID"] == self._node_id and each["CreateTime"] >= asked_ns:
                    self._reporter.tell(each)
                    ids = {volume["ID"] for volume in each["Volumes"]}
                    has_failed = each["Stage"] in ("failed", "cancelled")
                    self.stuck = self.stuck | ids if has_failed else self.stuck - ids


def _follow(client: Client, node: Json, progress: _Progress, move_volumes: bool) -> Outcome:
    index, moves = 0, _Moves(client, node)
    while True:
        # The node comes first, so that the allocations are no older than the drain's end.
        now, index = client.get_after(route("node", node["ID"]), index)
        allocations = client.get(route("node", node["ID"], "allocations")) or []
        progress.tell(allocations, moment(now["LastDrain"]["StartedAt"]))
        if move_volumes:
            was_stuck = bool(moves.stuck)
            moves.tell(moment(now["LastDrain"]["StartedAt"]))
            if moves.stuck and not was_stuck and now["DrainStrategy"]:
                say("Its tasks run on until the deadline. To try again, repeat this command.")
        if now["DrainStrategy"] is None:
            break
    name = quoted(node["Name"])
    if now["LastDrain"]["Status"] != "complete":
        raise Failure(f"someone ended the drain of node {name} before it was complete")
    say(f"Node {name} is drained.", "green")
    if move_volumes:
        _tell_stranded(client, node)
    say(f"It takes no work until `roost node drain --disable {short(node['ID'])}`.")
    return Outcome.UNPLACED if progress.unplaced_jobs or moves.stuck else Outcome.SUCCEEDED
