"""The flags that several kinds of daemon take."""

from pathlib import Path
from urllib.parse import urlsplit

import click
from click.core import ParameterSource

from roost.cli import flags
from roost.model.network import DEFAULT_CLUSTER_RANGE
from roost.model.problem import quoted


def host_and_port(text: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port is not None and parts.netloc == text:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ValueError(f'{quoted(text)} is not a host and port such as "127.0.0.1:4646"')


def refuse_with_command(context: click.Context) -> None:
    """`roost node --server URL status` must not quietly ask another server."""
    for param in context.command.params:
        if context.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE:
            daemon = context.command.name
            context.fail(f"{param.opts[0]} is for starting a {daemon}, and goes with no command")


def _read_config(context: click.Context, param: click.Parameter, path: Path | None) -> None:
    if path and not context.resilient_parsing:
        from roost.cli.daemon.config_file import apply_config

        apply_config(context, param, path)


def _keep(context: click.Context, param: click.Parameter, value: str) -> None:
    context.meta[param.name or ""] = value  # Where `run_service` finds it.


bind = click.option(
    "--bind",
    type=host_and_port,
    default="127.0.0.1:4646",
    show_default=True,
    metavar="HOST:PORT",
    help="Where to serve the API. Port 0 picks a free one.",
)
cluster_range = click.option(
    "--cluster-range",
    metavar="CIDR",
    help="Unused addresses for nodes and services on overlay networks, fixed at the first start. "
    f"Default: {DEFAULT_CLUSTER_RANGE}.",
)
server = click.option(
    "--server",
    metavar="URL[,URL]",
    help="The server to join, or several. Default: ROOST_ADDR, else a running `roost dev`.",
)
# The command does not see the values of these.
config_and_log = flags.together(
    click.option(
        "--config",
        type=click.Path(dir_okay=False, path_type=Path),
        is_eager=True,
        expose_value=False,
        callback=_read_config,
        help="A TOML file whose keys are these flags, without the leading dashes. A flag wins.",
    ),
    click.option(
        "--log-format",
        type=click.Choice(["text", "json"]),
        default="text",
        show_default=True,
        expose_value=False,
        callback=_keep,
        help="How to write the log, which goes to stderr.",
    ),
    click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"]),
        default="info",
        show_default=True,
        expose_value=False,
        callback=_keep,
        help="The least that is logged.",
    ),
)
