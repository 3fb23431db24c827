"""`roost node halt`."""

import signal
from contextlib import suppress

import click

from roost.cli.command import Command
from roost.cli.output import say
from roost.host.programs import run

_GRACE_S = 30


@click.command("halt", cls=Command)
@click.argument("unit")
def halt(unit: str) -> None:
    """While the machine shuts down, stop the tasks of the node whose systemd unit is UNIT.

    That unit runs this after its agent has stopped. At any other time it does nothing.

    \b
    Example:
      ExecStopPost=/opt/roost/bin/roost node halt %n
    """
    if run("systemctl", "show", "--value", "--property=SystemState").strip() != "stopping":
        say("The machine is not shutting down, so tasks run on.")
        return
    from roost.node.drivers.cgroups import Cgroups
    from roost.node.halt import halt_containers

    # The unit holds the keeper and raw_exec's tasks, but also this process and the systemctl.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    with suppress(OSError):
        run("systemctl", "kill", unit)
    halt_containers(Cgroups(), _GRACE_S)
