"""`roost secret list`."""

from roost.cli.stack.external_commands import list_command

command = list_command("secret")
