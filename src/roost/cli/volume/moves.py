"""`roost volume move` and `roost volume moves`."""

import re
import time

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_node, confirm_guess, find_node
from roost.cli.output import Json, ago, print_list, printable, say, short
from roost.cli.rollout import readings
from roost.cli.volume.finding import complete_volume, find_volume
from roost.model.duration import format_roughly
from roost.model.hints import suggested
from roost.model.problem import quoted
from roost.model.units import SECOND, format_bytes

_ENDS = ("done", "failed", "cancelled")
_PROGRESS_EVERY_S = 5
_START_S = 60


def _rate(text: str) -> int:
    found = re.fullmatch(
        r"([0-9]{1,6}(?:\.[0-9]{1,3})?)([KMG])(?:i?B)?(?:/s)?", text, re.IGNORECASE
    )
    rate = int(float(found[1]) * 1024 ** " KMG".index(found[2].upper())) if found else 0
    if not 1024 <= rate <= 2**40:
        raise ValueError(f"{quoted(text)} is not a number of bytes a second, such as 500K or 20M")
    return rate


@click.command("move", cls=Command, short_help="Move a volume and its tasks to another node.")
@click.argument("volume", shell_complete=complete_volume)
@click.option("--to", metavar="NODE", shell_complete=complete_node, help="Where it is to go.")
@click.option("--node", metavar="NODE", shell_complete=complete_node, help="The one on this node.")
@click.option("--limit", type=_rate, metavar="RATE", help="Bytes a second, such as 20M.")
@click.option("--force", is_flag=True, help="Stop its tasks even if it is not their turn.")
@click.option("--cancel", is_flag=True, help="Undo the move that is under way.")
@flags.detach
@flags.yes
@flags.namespace
def move(
    volume: str,
    to: str | None,
    node: str | None,
    limit: int | None,
    force: bool,
    cancel: bool,
    detach: bool,
) -> None:
    """Move VOLUME (a name or an id) to another node, with the tasks that use it.

    The files are copied while the tasks run. The tasks stop only for the last changes, and start
    again beside the new copy. The old one is kept for a day. Ctrl-C ends the watching, and not the
    move.

    \b
    Examples:
      roost volume move shop_data --to worker-4
      roost volume move shop_data --to worker-4 --limit 20M --detach
      roost volume move shop_data --cancel
    """
    if cancel == (to is not None) or (cancel and (limit or force)):
        raise click.UsageError("give --to NODE, or else --cancel alone")
    client = Client()
    found = find_volume(client, volume, node)
    name = quoted(found["Name"])
    confirm_guess(volume, "move", found["Name"], found["ID"])
    if to is None:
        active = (each for each in _moves(client) if each["Stage"] not in _ENDS)
        own = next((m for m in active if any(v["ID"] == found["ID"] for v in m["Volumes"])), None)
        if own is None:
            raise Failure(f"volume {name} is not moving")
        client.delete(route("volumes", "move", own["ID"]))
        say(f"The move is cancelled. Volume {name} stays on {printable(own['FromNodeName'])}.")
        return
    body = {"NodeID": find_node(client, to)["ID"], "BytesPerSecond": limit or 0, "Force": force}
    move_id = client.put(route("volume", "host", found["ID"], "move"), body)["MoveID"]
    undo = suggested("volume move --cancel", client.namespace, short(found["ID"]))
    goes_on = f"The server is moving it. `roost volume moves` says how far it is; `{undo}` ends it."
    try:
        say(goes_on) if detach else _watch(client, move_id)
    except KeyboardInterrupt:
        say(goes_on)
        raise


@click.command("moves", cls=Command, short_help="List the moves of the last day.")
@flags.as_json
@flags.namespace
def list_moves(as_json: bool) -> None:
    """List the moves that are under way, with their progress, and those of the last day.

    \b
    Example:
      roost volume moves
    """

    def row(each: Json) -> Json:
        return {
            "Volumes": ", ".join(volume["Name"] for volume in each["Volumes"]),
            "From": each["FromNodeName"],
            "To": each["ToNodeName"],
            "Began": ago(each["CreateTime"]),
            "Status": each["Stage"],
            "Details": _details(each),
        }

    print_list(_moves(Client()), as_json, row, "No volume has moved in the last day.")


class MoveReporter:
    """Prints a line for each change of a move's stage, and now and then one for its progress."""

    def __init__(self) -> None:
        self._told: dict[str, tuple[tuple[str, str], float]] = {}

    def tell(self, move: Json) -> None:
        standing, now_s = (move["Stage"], move["Description"]), time.monotonic()
        told, told_s = self._told.get(move["ID"], (None, 0.0))
        is_due = move["SentBytes"] and now_s - told_s >= _PROGRESS_EVERY_S
        is_brief = standing == ("waiting", "")
        if (standing != told or is_due) and not is_brief:
            self._told[move["ID"]] = standing, now_s
            colour = {"done": "green", "failed": "red"}.get(move["Stage"])
            say(printable(sentence(move)), colour)


def sentence(move: Json) -> str:
    names = " and ".join(quoted(each["Name"]) for each in move["Volumes"])
    subject = f"Volume{'s' * (len(move['Volumes']) > 1)} {names}"
    source, target, details = move["FromNodeName"], move["ToNodeName"], _details(move)
    what = {
        "copying": f"copying from {source} to {target}",
        "waiting": "copied, and waiting to stop the tasks",
        "stopping": "stopping the tasks",
        "finishing": "copying the last changes",
        "done": f"moved to {target}",
    }.get(move["Stage"], f"not moved, and still on {source}")
    return f"{subject}: {what}{f' ({details})' if details else ''}."


def _details(move: Json) -> str:
    parts = [move["Description"]] if move["Description"] else []
    if move["Stage"] == "done":
        return f"{format_bytes(move['SizeBytes'])}, with a pause of {_seconds(move['Pause'] or 0)}"
    if move["SentBytes"] and move["DueBytes"]:
        sent, due = format_bytes(move["SentBytes"]), format_bytes(move["DueBytes"])
        parts.append(
            f"pass {move['Passes'] + 1}: {sent} of {'at most ' * bool(move['Passes'])}{due}"
        )
    if move["TimeLeft"]:
        parts.append(f"{format_roughly(move['TimeLeft'])} left")
    if move["ExpectedPause"] and move["Stage"] not in _ENDS:
        parts.append(f"expect a pause of {_seconds(move['ExpectedPause'])}")
    return ", ".join(parts)


def _seconds(duration_ns: int) -> str:
    return f"{duration_ns / SECOND:,.1f}s"


def _moves(client: Client) -> list[Json]:
    return client.get(route("volumes", "moves")) or []


def _watch(client: Client, move_id: str) -> None:
    index, reporter = 0, MoveReporter()

    def read() -> Json:
        nonlocal index
        listed, index = client.get_after(route("volumes", "moves"), index, "1s")
        found: Json | None = next((each for each in listed or () if each["ID"] == move_id), None)
        if found is None:
            raise Failure("the server no longer has this move")
        return found

    for move in filter(None, readings(read)):
        if move["Stage"] in ("failed", "cancelled"):
            source = move["FromNodeName"]
            raise Failure(printable(f"the volume stays on {source}: {move['Description']}"))
        reporter.tell(move)
        if move["Stage"] == "done":
            _await_tasks(client, move)
            return


def _await_tasks(client: Client, move: Json) -> None:
    """Until the replicas that were placed beside the new copy have started."""
    give_up_at_s = time.monotonic() + _START_S
    for volume in move["Volumes"]:
        found = client.get_when(
            route("volume", "host", volume["NewID"]),
            lambda now: time.monotonic() > give_up_at_s or not _pending(now),
        )
        for each in _pending(found):
            why = suggested("why", client.namespace, each["JobID"])
            say(f"{printable(each['Name'])} has yet to start. `{why}` says why.", "yellow")


def _pending(volume: Json) -> list[Json]:
    return [each for each in volume["Allocations"] if each["ClientStatus"] == "pending"]
