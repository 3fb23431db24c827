"""`roost completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from roost.cli.command import Command

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion", cls=Command)
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags, and the names of things in the cluster.

    \b
    Examples:
      eval "$(roost completion bash)"    # in ~/.bashrc
      eval "$(roost completion zsh)"     # in ~/.zshrc, after compinit
      roost completion fish > ~/.config/fish/completions/roost.fish
    """
    click.echo(_SHELLS[shell](context.find_root().command, {}, "roost", "_ROOST_COMPLETE").source())
