"""`roost dev`."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import click

from roost.cli.cluster import is_loopback
from roost.cli.command import Command
from roost.cli.daemon import common_flags, node_flags
from roost.cli.daemon.loading import loading_daemon
from roost.cli.job.source import FILE, read_job, variable_flags
from roost.model.node import ConfiguredVolume


@click.command("dev", cls=Command)
@click.argument("file", type=FILE, required=False)
@variable_flags
@common_flags.bind
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep jobs and logs in this folder. Default: a temporary one, removed on exit.",
)
@common_flags.cluster_range
@node_flags.host_volumes
@node_flags.dns
@node_flags.pass_env
@node_flags.containers
def command(
    file: str | None,
    variables: tuple[tuple[str, str], ...],
    variable_files: tuple[str, ...],
    bind: tuple[str, int],
    data_dir: Path | None,
    cluster_range: str | None,
    host_volumes: dict[str, ConfiguredVolume],
    dns: tuple[str, int] | None,
    pass_env: tuple[str, ...],
    **for_containers: Any,
) -> None:
    """Start a server and a node in one process, and run the job in FILE on them.

    Only containers need root: with the raw_exec driver, tasks run as you. `roost` commands in your
    other terminals find this cluster by themselves. Ctrl-C stops its tasks.

    \b
    Examples:
      roost dev
      roost dev web.nomad.hcl
      roost dev --bind 127.0.0.1:0 --data-dir .roost
    """
    if file is None and (variables or variable_files):
        raise click.UsageError("variables need a job file")
    if not is_loopback(bind[0]):
        raise click.UsageError("a dev cluster is for loopback only; for more, use `roost server`")
    job = None if file is None else read_job(file, variables, variable_files).review()

    with loading_daemon():
        from roost.cli.daemon.dev_cluster import run_dev_cluster

    with contextlib.ExitStack() as stack:
        if data_dir is None:
            temporary = tempfile.TemporaryDirectory(prefix="roost-", ignore_cleanup_errors=True)
            data_dir = Path(stack.enter_context(temporary))
        node: dict[str, Any] = {"host_volumes": host_volumes, "dns": dns, "pass_env": pass_env}
        node |= node_flags.container_settings(for_containers)
        run_dev_cluster(bind, data_dir.absolute(), cluster_range, node, job)
