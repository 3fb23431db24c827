"""`roost fleet`."""

import click

from roost.cli import flags
from roost.cli.cluster import find_unsaved_cluster
from roost.cli.command import Command
from roost.cli.daemon import common_flags
from roost.cli.daemon.loading import loading_daemon


@click.command("fleet", cls=Command, context_settings={"show_default": True})
@common_flags.server
@flags.count("--count", default=100, help="How many nodes.")
@flags.count("--cpu", default=4000, metavar="MHZ", help="Each node's CPU.")
@flags.count("--memory", default=8192, metavar="MB", help="Each node's memory.")
@flags.count("--racks", default=1, help="How many values meta.rack has.")
@click.option("--passive", is_flag=True, help="Only send heartbeats, and take no assignments.")
def command(
    server: str | None, count: int, cpu: int, memory: int, racks: int, passive: bool
) -> None:
    """Join simulated nodes to a server. They start no process.

    The nodes are named sim-0, sim-1 and so on, are in the datacenter dc1, and have meta.rack set
    to r0, r1 and so on. The server places real jobs on them, so keep them out of a real cluster.

    \b
    Example:
      roost fleet --count 1000 --racks 10
    """
    with loading_daemon():
        from roost.cli.daemon.run import run_daemon
        from roost.sim.fleet import FleetConfig, run_fleet

    cluster = find_unsaved_cluster(server)
    config = FleetConfig(
        server=cluster.address,
        token=cluster.token,
        count=count,
        cpu_mhz=cpu,
        memory_mb=memory,
        racks=racks,
        passive=passive,
        ca_file=cluster.ca_file,
    )
    run_daemon(lambda stop: run_fleet(config, stop))
