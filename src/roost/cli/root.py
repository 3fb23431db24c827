"""`roost` itself, which holds all the other commands."""

import click

from roost import __version__
from roost.cli.command import Group

COMMANDS = {
    "dev": "Start a server and a node in one process, to try things.",
    "install": "Make this machine a server, a node or both, as systemd services.",
    "uninstall": "Stop this machine's tasks, and remove its services.",
    "cluster": "Save clusters by name, and choose the one that commands talk to.",
    "job": "Run, plan, inspect, scale, revert and stop jobs.",
    "stack": "Deploy, inspect and remove stacks, which Compose files describe.",
    "check": "Say which Nomad job files and Compose files would run as they are.",
    "why": "Say why a job is not running, and what would let it.",
    "what-if": "Say what a drain, a failure, more nodes or a job would do, changing nothing.",
    "rebalance": "Spread the replicas of services onto new or returned nodes.",
    "deployment": "Inspect, promote, pause and fail the rollouts of new versions.",
    "alloc": "Inspect allocations, read their logs and files, enter, restart or replace one.",
    "node": "Start a node, or inspect, drain and pool the cluster's nodes.",
    "join-token": "Create, list and revoke the tokens with which nodes and servers join.",
    "var": "Keep variables, which jobs read in their templates.",
    "secret": "Keep the secrets that Compose files mark as external.",
    "config": "Keep the configs that Compose files mark as external.",
    "service": "List the catalogue's services and their addresses.",
    "namespace": "List, create and delete namespaces.",
    "network": "Create, inspect and remove overlay networks.",
    "routing": "Publish services at host names, over HTTPS.",
    "volume": "Create, move and delete host volumes and the claims on them.",
    "backup": "Back volumes and the cluster up to a folder or S3, and restore them.",
    "acl": "Decide who may do what, with policies and tokens.",
    "keyring": "List and rotate the keys that encrypt the cluster's state.",
    "authority": "Replace the certificate authority that the cluster made for itself.",
    "scheduler": "Show or change how the cluster places work.",
    "snapshot": "Back the cluster up, restore it, or move it between SQLite and etcd.",
    "system": "Look after the cluster's own records.",
    "server": "Start a server, or list, remove and recover the cluster's servers.",
    "doctor": "Check this machine, and print the command that mends each finding.",
    "fleet": "Start simulated nodes, to try a server at scale.",
    "sim": "Test Roost's own decisions against simulated faults.",
    "completion": "Print the script that gives your shell completion.",
}


@click.group(
    cls=Group,
    package="roost.cli",
    summaries=COMMANDS,
    modules={
        "secret": "externals",
        "config": "externals",
        "cluster": "clusters",
        "uninstall": "install",
    },
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="roost %(version)s")
def roost() -> None:
    """Roost runs Nomad job files and serves Nomad's HTTP API.

    Commands talk to the server at ROOST_ADDR with ROOST_TOKEN, else NOMAD_ADDR and NOMAD_TOKEN,
    else to the `roost dev` that you have running, else to the saved cluster that is in use.

    \b
    Examples:
      roost dev                      # then, in a second terminal:
      roost job run web.nomad.hcl
      roost job status web
      roost why web
    """
