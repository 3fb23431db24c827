"""`roost scheduler set`."""

import click

from roost.cli.client import Client
from roost.cli.command import Command, Failure
from roost.cli.scheduler.settings import PATH, PREEMPTION_SWITCHES, print_settings
from roost.model.problem import quoted


def _preemption(text: str) -> dict[str, bool]:
    types = [] if text == "none" else text.split(",")
    for name in types:
        if name not in PREEMPTION_SWITCHES:
            raise ValueError(f"{quoted(name)} is not one of {', '.join(PREEMPTION_SWITCHES)}")
    return {switch: name in types for name, switch in PREEMPTION_SWITCHES.items()}


@click.command("set", cls=Command)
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
def command(algorithm: str | None, preemption: dict[str, bool] | None) -> None:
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
    settings = client.get(PATH)["SchedulerConfig"]
    settings |= {name: value for name, value in changes.items() if value}
    if not client.put(PATH, settings, cas=settings["ModifyIndex"])["Updated"]:
        raise Failure("someone else changed the settings just now; look at them, and try again")
    print_settings(settings)
