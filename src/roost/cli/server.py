"""`roost server`: by itself it starts a server, and it also holds the commands about servers."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import click
from click.core import ParameterSource

from roost.cli import flags
from roost.cli.cluster import as_url, is_loopback, token_in
from roost.cli.command import Group
from roost.cli.daemon import common_flags, server_flags
from roost.cli.daemon.loading import loading_daemon

if TYPE_CHECKING:
    from asyncio import Event

COMMANDS = {
    "members": "List the servers, and say what they survive.",
    "remove": "Take a server out of the cluster.",
    "recover": "Go on with this machine's server alone, after most are lost.",
}


@click.group(
    "server",
    cls=Group,
    package="roost.cli",
    summaries=COMMANDS,
    modules=dict.fromkeys(COMMANDS, "server_members"),
    invoke_without_command=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
)
@common_flags.bind
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the cluster's state. Required to start a server.",
)
@server_flags.join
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
@click.pass_context
def command(
    context: click.Context,
    /,
    bind: tuple[str, int],
    data_dir: Path | None,
    join: str | None,
    join_file: Path | None,
    server: str | None,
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

    With --join it becomes one more server of a running cluster. Each then runs the program etcd,
    and three survive the loss of one.

    \b
    Examples:
      roost server --data-dir /var/lib/roost/server
      roost server --data-dir /var/lib/roost/server --bind 10.0.0.5:4646
      roost server --data-dir /var/lib/roost/server --join TOKEN --server https://10.0.0.5:4646
      roost server members
    """
    if context.invoked_subcommand:
        common_flags.refuse_with_command(context)
        return
    if data_dir is None:
        context.fail("a server needs --data-dir")
    if server and "store" in several:
        context.fail("--server does not go with --store, which is all that joins your own etcd")

    with loading_daemon():
        from roost.api.parser import Parser
        from roost.cli.daemon.run import run_service
        from roost.server.config import ServerConfig

    joining = server_flags.join_settings(join, join_file, server, data_dir)
    host, port = bind
    if server and context.get_parameter_source("bind") is ParameterSource.DEFAULT:
        host = _bind_towards(as_url(server.split(",")[0])) or host
    config = ServerConfig(
        host=host,
        port=port,
        data_dir=data_dir.absolute(),
        join=joining,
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


def _bind_towards(server: str) -> str:
    """A server on another machine could not dial this one on loopback."""
    host = urlsplit(server).hostname or ""
    return "" if is_loopback(host) else "::" if ":" in host else "0.0.0.0"
