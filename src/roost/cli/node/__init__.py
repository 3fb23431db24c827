"""`roost node`: by itself it starts a node, and it also holds the commands about nodes."""

import ipaddress
from pathlib import Path
from typing import Any

import click

from roost.cli import flags
from roost.cli.cluster import find_unsaved_cluster
from roost.cli.command import Group
from roost.cli.daemon import common_flags, node_flags
from roost.cli.daemon.loading import loading_daemon
from roost.model.node import ConfiguredVolume

COMMANDS = {
    "status": "List the nodes, or show one.",
    "drain": "Move a node's work elsewhere, or stop doing so.",
    "eligibility": "Let a node take new work, or keep it from that.",
    "meta": "Read or change a node's meta.",
    "revoke": "End a node's link to the servers, and keep it out.",
    "purge": "Forget a node that is gone for good.",
    "reset": "Kill a stopped node's tasks, and remove its networking.",
    "halt": "Stop a node's tasks while its machine shuts down.",
    "pool": "List, create, change and delete node pools.",
}


@click.group(
    "node",
    cls=Group,
    package=__name__,
    summaries=COMMANDS,
    modules=dict.fromkeys(("eligibility", "revoke", "purge", "reset"), "membership"),
    invoke_without_command=True,
    no_args_is_help=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
    context_settings={"show_default": True},
)
@common_flags.server
@node_flags.join
@click.option(
    "--data-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the node's identity and its tasks' files. Required to start a node.",
)
@click.option("--name", help="The node's name. Default: the host's name.")
@click.option("--datacenter", default="dc1", help="The datacenter that the node is in.")
@click.option(
    "--node-class", default="", show_default=False, help="A label for constraints on ${node.class}."
)
@click.option(
    "--node-pool", default="default", help="The node's pool. With a join token, the token decides."
)
@flags.count("--cpu", metavar="MHZ", help="CPU to offer. Default: the machine's.")
@flags.count("--memory", metavar="MB", help="Memory to offer. Default: the machine's.")
@flags.pairs("--meta", help="A value for ${meta.NAME}. May be repeated.")
@click.option(
    "--enable-raw-exec", is_flag=True, help="Let jobs run programs as this user, unconfined."
)
@click.option(
    "--advertise",
    type=ipaddress.ip_address,
    metavar="IP",
    help="The address of tasks' ports. Default: the one that reaches the server.",
)
@node_flags.host_volumes
@node_flags.host_networks
@node_flags.dns
@node_flags.pass_env
@node_flags.containers
@common_flags.config_and_log
@click.pass_context
def command(
    context: click.Context,
    /,
    server: str | None,
    join: str | None,
    join_file: Path | None,
    ca_file: Path | None,
    data_dir: Path | None,
    name: str | None,
    datacenter: str,
    node_class: str,
    node_pool: str,
    cpu: int | None,
    memory: int | None,
    meta: tuple[tuple[str, str], ...],
    enable_raw_exec: bool,
    advertise: ipaddress.IPv4Address | ipaddress.IPv6Address | None,
    host_volumes: dict[str, ConfiguredVolume],
    host_networks: dict[str, str],
    dns: tuple[str, int] | None,
    pass_env: tuple[str, ...],
    **for_containers: Any,
) -> None:
    """Start a node, which runs the tasks that the server assigns to it.

    It joins with a join token, once, or else uses ROOST_TOKEN. Stopping it stops no task: its
    next start takes them back.

    \b
    Examples:
      roost node --server https://10.0.0.5:4646 --join TOKEN --data-dir /var/lib/roost/node
      roost node status
    """
    if context.invoked_subcommand:
        common_flags.refuse_with_command(context)
        return
    if data_dir is None:
        context.fail("a node needs --data-dir")

    with loading_daemon():
        from roost.cli.daemon.run import run_service
        from roost.node.agent import run_node
        from roost.node.config import NodeConfig

    cluster = find_unsaved_cluster(server)
    config = NodeConfig(
        server=cluster.address,
        token=cluster.token,
        join=node_flags.join_token(join, join_file),
        ca_file=ca_file or cluster.ca_file,
        data_dir=data_dir.absolute(),
        name=name,
        datacenter=datacenter,
        node_class=node_class,
        node_pool=node_pool,
        cpu_mhz=cpu,
        memory_mb=memory,
        meta=dict(meta),
        enable_raw_exec=enable_raw_exec,
        advertise=str(advertise) if advertise else None,
        host_volumes=host_volumes,
        host_networks=host_networks,
        dns=dns,
        pass_env=pass_env,
        stop_tasks_on_exit=False,
        **node_flags.container_settings(for_containers),
    )
    run_service(lambda stop, ready: run_node(config, stop, ready))
