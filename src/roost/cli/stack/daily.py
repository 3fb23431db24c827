"""`roost stack logs`, `top` and `restart`."""

from typing import Any

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command, Failure
from roost.cli.describe import slot_index
from roost.cli.lookup import STACKS, confirm_guess
from roost.cli.merged_logs import Wanted, log_flags, print_logs
from roost.cli.output import Json, print_list, printable, say, warn
from roost.cli.stack.replicas import Service, find_services, running
from roost.model.problem import counted, quoted
from roost.model.units import format_bytes

_AT_ONCE = 16
_services = click.argument("services", nargs=-1, metavar="[SERVICE]...")


@click.command("logs", cls=Command)
@click.argument("stack", required=False, shell_complete=STACKS.complete)
@_services
@log_flags
@flags.namespace
def logs(stack: str | None, services: tuple[str, ...], **wanted: Any) -> None:
    """Print what the replicas of STACK have written, to either stream, in the order of time.

    \b
    Examples:
      roost stack logs --since 10m --grep 'error|panic' shop
      roost stack logs --follow --tail 20 shop web worker
    """
    client = Client()
    if not (found := find_services(client, stack, services)):
        raise Failure("the stack has no services")
    tasks = [each.task for each in found if services]
    path = route("stack", found[0].stack, "logs")
    print_logs(client, path, tasks, Wanted(**wanted), lambda e: f"{e['Task']}.{e['Slot'] + 1}")


@click.command("top", cls=Command)
@click.argument("stack", required=False, shell_complete=STACKS.complete)
@_services
@flags.as_json
@flags.namespace
def top(stack: str | None, services: tuple[str, ...], as_json: bool) -> None:
    """List the processes of each replica of STACK, with their use of the processor and of memory.

    \b
    Example:
      roost stack top shop web
    """
    from concurrent.futures import ThreadPoolExecutor

    def processes(replica: tuple[Service, Json]) -> list[Json]:
        service, allocation = replica
        place = {"Service": service.name, "Replica": slot_index(allocation) + 1}
        place |= {"NodeName": allocation["NodeName"]}
        try:
            path = route("client", "allocation", allocation["ID"], "processes")
            found = Client(namespace=client.namespace).get(path)
        except Failure as failure:
            warn(f"{printable(service.name)}.{place['Replica']}: {failure.message}")
            return []
        return [place | each for each in found if each["Task"] == service.task]

    def row(each: Json) -> Json:
        shown = {"Replica": f"{each['Service']}.{each['Replica']}", "Node": each["NodeName"]}
        shown |= {"PID": each["PID"], "CPU": f"{each['CPU']:.0f}%"}
        return shown | {"Memory": format_bytes(each["RSS"]), "Command": each["Command"]}

    client = Client()
    replicas = [(s, e) for s in find_services(client, stack, services) for e in running(client, s)]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        listed = [each for found in pool.map(processes, replicas) for each in found]
    print_list(listed, as_json, row, "No replica is running.")


@click.command("restart", cls=Command)
@click.argument("stack", shell_complete=STACKS.complete)
@_services
@flags.yes
@flags.namespace
def restart(stack: str, services: tuple[str, ...]) -> None:
    """Restart those services of STACK, or all that run, one after another and a replica at a time.

    Each replica leaves traffic first, and the next waits until it is healthy again. After Ctrl-C,
    the server finishes the service in hand.

    \b
    Example:
      roost stack restart shop web
    """
    from roost.cli.job.restart import restart as restart_job

    client = Client()
    for service in find_services(client, stack, services):
        confirm_guess(stack, "restart", stack := service.stack)
        if running(client, service):
            count = restart_job(client, service.job_id, {"Task": service.task})
            replicas = counted(count or 0, "replica")
            say(f"Service {quoted(service.name)} is restarted, in {replicas}.", "green")
        elif services:
            raise Failure(f"no replica of service {quoted(service.name)} is running")
