"""`roost job`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "run": "Submit a job file, and follow it until it runs.",
    "plan": "Show what running a job file would change.",
    "validate": "Check a job file, without a server.",
    "status": "List the jobs, or show one.",
    "logs": "Print or follow the output of all of a job's tasks.",
    "inspect": "Print a job as JSON, or the file that it came from.",
    "dispatch": "Launch a parameterized job.",
    "periodic": "Launch a periodic job ahead of its time.",
    "scale": "Change how many allocations a group has.",
    "history": "List a job's versions, with what each one changed.",
    "revert": "Go back to an earlier version of a job.",
    "eval": "Schedule a job again, or retry its failed allocations now.",
    "restart": "Restart a job's tasks, a few allocations at a time.",
    "stop": "Stop a job's tasks.",
    "start": "Start a stopped job again.",
}
_MODULES = {
    "plan": "run",
    "validate": "run",
    "inspect": "status",
    "history": "status",
    "dispatch": "launches",
    "periodic": "launches",
    "scale": "change",
    "revert": "change",
    "eval": "change",
    "stop": "change",
    "start": "change",
}


@click.group("job", cls=Group, package=__name__, summaries=COMMANDS, modules=_MODULES)
def command() -> None:
    """Run, plan, inspect, scale, revert and stop jobs.

    \b
    Examples:
      roost job run web.nomad.hcl
      roost job scale web 5
      roost job stop web
    """
