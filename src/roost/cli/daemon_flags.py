"""The flags that `roost server` and `roost node` share. Neither command sees their values."""

from pathlib import Path

import click

from roost.cli import flags


def _read_config(context: click.Context, param: click.Parameter, path: Path | None) -> None:
    if path and not context.resilient_parsing:
        from roost.cli.config_file import apply_config

        apply_config(context, param, path)


def _keep(context: click.Context, param: click.Parameter, value: str) -> None:
    context.meta[param.name or ""] = value  # Where `run_service` finds it.


daemon_flags = flags.together(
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
