"""`roost stack remove`."""

from dataclasses import replace

import click

from roost.cli import flags
from roost.cli.client import Client, route
from roost.cli.command import Command
from roost.cli.lookup import confirm_guess
from roost.cli.output import counted, say
from roost.cli.stack.members import (
    complete_stack,
    delete_record,
    find_stack,
    list_jobs,
    own_volumes,
    read_record,
    save_record,
)
from roost.cli.stack.teardown import remove_files, remove_jobs, remove_networks, remove_volumes
from roost.model.hints import suggested
from roost.model.problem import quoted


@click.command("remove", cls=Command)
@click.argument("stack", shell_complete=complete_stack)
@click.option(
    "--volumes", is_flag=True, help="Also delete the volumes that it made, with their data."
)
@flags.yes
@flags.namespace
def command(stack: str, volumes: bool, yes: bool) -> None:
    """Stop the services of STACK, wait until they have ended, and remove them and its networks.

    Its volumes are kept, and the next deploy finds its data in them. What is external stays.

    \b
    Examples:
      roost stack remove shop
      roost stack remove --volumes shop
    """
    client = Client()
    name, jobs = find_stack(client, stack)
    if not yes:
        confirm_guess(stack, "remove", name)
    record = read_record(client, name)
    job_ids = [job["ID"] for job in jobs]
    if jobs:
        say(f"Stopping {counted(len(jobs), 'service')}.")
    remove_jobs(client, job_ids)
    # Someone may have run a job of their own under the name of one that the stack once had.
    gone = record.jobs.union(job_ids) - {job["ID"] for job in list_jobs(client)}
    for job_id in sorted(gone):
        remove_files(client, job_id)
        if volumes:
            client.delete(route("job", job_id), purge="true")  # With it go its claims.
    networks = remove_networks(client, record.networks, gone)
    kept = own_volumes(client, record)
    if volumes:
        kept = remove_volumes(client, kept)
    if networks or kept:
        save_record(client, replace(record, networks=frozenset(networks)))
    else:
        delete_record(client, name)
    say(f"Stack {quoted(name)} is removed.", "green")
    if kept and not volumes:
        hint = suggested("stack remove", client.namespace, "--volumes", name)
        say(f"It leaves {counted(len(kept), 'volume')}, which `{hint}` deletes.")
