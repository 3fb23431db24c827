"""`roost scheduler`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Failure, Group
from roost.cli.output import Json, print_fields, print_json
from roost.model.problem import quoted

_PATH = route("operator", "scheduler", "configuration")

_PREEMPTION_SWITCHES = {
    "service": "ServiceSchedulerEnabled",
    "batch": "BatchSchedulerEnabled",
    "system": "SystemSchedulerEnabled",
    "sysbatch": "SysBatchSchedulerEnabled",
}


@click.group("scheduler", cls=Group)
def scheduler() -> None:
    """Show or change how the cluster places work.

    \b
    Examples:
      roost scheduler status
      roost scheduler set --algorithm spread
    """


@scheduler.command("status", short_help="Show the scheduler's settings.")
@flags.as_json
def status(as_json: bool) -> None:
    """Show how nodes are filled, and which types of job may evict work of a lower priority.

    \b
    Example:
      roost scheduler status
    """
    (print_json if as_json else _print_settings)(Client().get(_PATH)["SchedulerConfig"])


def _preemption(text: str) -> dict[str, bool]:
    types = [] if text == "none" else text.split(",")
    for name in types:
        if name not in _PREEMPTION_SWITCHES:
            raise ValueError(f"{quoted(name)} is not one of {', '.join(_PREEMPTION_SWITCHES)}")
    return {switch: name in types for name, switch in _PREEMPTION_SWITCHES.items()}


@scheduler.command("set", short_help="Change the scheduler's settings.")
@click.option(
    "--algorithm",
    type=click.Choice(["binpack", "spread"]),
    help="Whether to fill nodes one by one, or evenly.",
)
@click.option(
    "--preemption",
    type=_preemption,
    metavar="TYPE,...",
    help='All the types of job that may evict work of a lower priority, or "none".',
)
def change(algorithm: str | None, preemption: dict[str, bool] | None) -> None:
    """Change the settings that are given, and keep the others.

    \b
    Examples:
      roost scheduler set --algorithm spread
      roost scheduler set --preemption system,service
    """
    changes = {"SchedulerAlgorithm": algorithm, "PreemptionConfig": preemption}
    if not any(changes.values()):
        raise click.UsageError("give --algorithm, --preemption or both")
    client = Client()
    settings = client.get(_PATH)["SchedulerConfig"]
    settings |= {name: value for name, value in changes.items() if value}
    if not client.put(_PATH, settings, cas=settings["ModifyIndex"])["Updated"]:
        raise Failure("someone else changed the settings just now; look at them, and try again")
    _print_settings(settings)


def _print_settings(settings: Json) -> None:
    switches = settings["PreemptionConfig"]
    types = [name for name, switch in _PREEMPTION_SWITCHES.items() if switches[switch]]
    print_fields(
        {"Algorithm": settings["SchedulerAlgorithm"], "Preemption": ",".join(types) or "none"}
    )
