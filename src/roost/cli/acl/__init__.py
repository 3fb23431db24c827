"""`roost acl`."""

import click

from roost.cli.command import Group

COMMANDS = {
    "policy": "Say what may be done.",
    "token": "Give people and programs tokens of their own.",
    "role": "Name sets of policies.",
    "bootstrap": "Get a management token, even after all are lost.",
}


@click.group("acl", cls=Group, package=__name__, summaries=COMMANDS)
def command() -> None:
    """Decide who may do what, with Nomad's policies and tokens.

    \b
    Examples:
      roost acl policy apply deploy deploy.policy.hcl
      roost acl token create --name ci --policy deploy --ttl 720h
    """
