"""`roost config create`."""

from roost.cli.stack.external_commands import create_command

command = create_command("config")
