"""`roost service`."""

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Group
from roost.cli.describe import endpoint, namespace_column
from roost.cli.lookup import completer, pick
from roost.cli.output import Json, print_list, short


@completer
def _complete_service(client: Client, typed: str) -> list[str]:
    return [each["ServiceName"] for each in _list_services(client)]


@click.group("service", cls=Group)
def service() -> None:
    """List the catalogue's services and their addresses.

    \b
    Examples:
      roost service list
      roost service info web
    """


@service.command("list", short_help="List the services, with their tags.")
@flags.as_json
@flags.namespace
def list_catalogue(as_json: bool) -> None:
    """List the services in the catalogue, of either provider, with their tags.

    \b
    Example:
      roost service list
    """
    client = Client()

    def row(service: Json) -> Json:
        shown = {"Name": service["ServiceName"], "Tags": ", ".join(service["Tags"] or ())}
        return namespace_column(client.namespace, service) | shown

    empty = "There are no services. A running job's service blocks register them."
    print_list(_list_services(client), as_json, row, empty)


@service.command("info", short_help="Show the addresses of a service.")
@click.argument("service", shell_complete=_complete_service)
@flags.as_json
@flags.namespace
def info(service: str, as_json: bool) -> None:
    """Show each address of SERVICE, with the allocation that answers there.

    \b
    Example:
      roost service info web
    """
    client = Client()
    name = pick("service", service, {each["ServiceName"] for each in _list_services(client)})
    print_list(client.get(route("service", name)) or [], as_json, _instance_row)


def _instance_row(instance: Json) -> Json:
    return {
        "Address": endpoint(instance["Address"], instance["Port"]),
        "Job": instance["JobID"],
        "Allocation": short(instance["AllocID"]),
        "Node": short(instance["NodeID"]),
        "Tags": ", ".join(instance["Tags"] or ()),
    }


def _list_services(client: Client) -> list[Json]:
    return [
        service | {"Namespace": listed["Namespace"]}
        for listed in client.get(route("services")) or ()
        for service in listed["Services"]
    ]
