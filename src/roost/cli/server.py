"""`roost server`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from roost.cli import flags
from roost.cli.cluster import token_in
from roost.cli.command import Command
from roost.cli.daemon import common_flags, server_flags
from roost.cli.daemon.loading import loading_daemon

if TYPE_CHECKING:
    from asyncio import Event


@click.command("server", cls=Command)
@common_flags.bind
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    required=True,
    help="The folder for the cluster's state.",
)
@flags.duration(
    "--heartbeat-timeout",
    "heartbeat_timeout_ns",
    default="20s",
    show_default=True,
    help="How long a node may be silent before it is down.",
)
@common_flags.cluster_range
@click.option(
    "--key-file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Encrypt variables with the key in this file, not one derived from the token.",
)
@click.option("--no-tls", is_flag=True, help="Serve plain HTTP on an address other than loopback.")
@server_flags.tls
@server_flags.etcd
@common_flags.config_and_log
def command(
    bind: tuple[str, int],
    data_dir: Path,
    heartbeat_timeout_ns: int,
    cluster_range: str | None,
    key_file: Path | None,
    no_tls: bool,
    several: dict[str, Any],
    **tls: Any,
) -> None:
    """Start a server, which keeps the cluster's state and decides what runs where.

    Its first start takes ROOST_TOKEN as the administrator's token, or makes one and keeps it in
    the file admin-token in the data folder. Stopping a server stops no task.

    \b
    Examples:
      roost server --data-dir /var/lib/roost/server
      roost server --data-dir /var/lib/roost/server --bind 10.0.0.5:4646
    """
    with loading_daemon():
        from roost.api.parser import Parser
        from roost.cli.daemon.run import run_service
        from roost.server.config import ServerConfig

    host, port = bind
    config = ServerConfig(
        host=host,
        port=port,
        data_dir=data_dir.absolute(),
        token=token_in("ROOST_TOKEN"),
        heartbeat_timeout_ns=heartbeat_timeout_ns,
        cluster_range=cluster_range,
        key_file=key_file.absolute() if key_file else None,
        no_tls=no_tls,
        tls=server_flags.tls_settings(tls, no_tls),
        **several,
    )

    async def serve(stop: "Event", ready: Callable[..., None]) -> None:
        parser = Parser()
        await parser.warm_up()  # It loads its code while the server loads the rest of its own.
        with loading_daemon():
            from roost.api.serve import run_server

        await run_server(config, stop, ready, parser)

    run_service(serve)
