"""`roost network update`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.lookup import complete_network
from roost.cli.network.fields import network_fields
from roost.cli.output import print_fields, print_json
from roost.model.problem import quoted


@click.command("update", cls=Command)
@click.argument("network", shell_complete=complete_network)
@click.option(
    "--share",
    metavar="NAMESPACE",
    multiple=True,
    help="Let this namespace's jobs join it too, or with `*` any namespace's. May be repeated.",
)
@click.option("--unshare", metavar="NAMESPACE", multiple=True, help="Undo a --share.")
@click.option(
    "--internal/--no-internal",
    default=None,
    help="Whether nothing outside it may be reached through it.",
)
@flags.as_json
def command(
    network: str,
    share: tuple[str, ...],
    unshare: tuple[str, ...],
    internal: bool | None,
    as_json: bool,
) -> None:
    """Change who may join NETWORK, or whether it is internal. No task is restarted.

    A namespace cannot be shut out while it has addresses there.

    \b
    Examples:
      roost network update proxy --share shop
      roost network update back --internal
    """
    if not (share or unshare) and internal is None:
        raise click.UsageError("give --share, --unshare, --internal or --no-internal")
    client = Client()
    found = client.get(route("network", network))
    guests = {*found["SharedWith"], *share}
    if strangers := sorted(set(unshare) - guests):
        raise Failure(f"network {quoted(network)} has no --share {strangers[0]} to undo")
    wanted = {"Internal": internal, "SharedWith": sorted(guests - set(unshare))}
    changed = client.put(route("network", network), wanted, namespace=found["Namespace"])
    if as_json:
        print_json(changed)
    else:
        print_fields(network_fields(changed))
