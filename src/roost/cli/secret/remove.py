"""`roost secret remove`."""

from roost.cli.stack.external_commands import remove_command

command = remove_command("secret")
