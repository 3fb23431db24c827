"""Leaves port 53 free for a task, by having its kernel swap that port for the resolver's.

NAT would do too, but would have the kernel track every connection of the task.
"""

import logging
from functools import cache
from pathlib import Path

from roost.node.network import firewall, netns
from roost.resolver.wire import ADDRESS, DNS_PORT

log = logging.getLogger(__name__)

_HIDDEN_PORT = 61053  # Above the ports that the kernel and the scheduler give out by default.
_TABLE = f"""table ip roost_dns
flush table ip roost_dns
table ip roost_dns {{
  chain output {{ type filter hook output priority -300;
    ip daddr {ADDRESS} udp dport {DNS_PORT} udp dport set {_HIDDEN_PORT}
    ip saddr {ADDRESS} udp sport {_HIDDEN_PORT} udp sport set {DNS_PORT}
    ip daddr {ADDRESS} tcp dport {DNS_PORT} tcp dport set {_HIDDEN_PORT}
    ip saddr {ADDRESS} tcp sport {_HIDDEN_PORT} tcp sport set {DNS_PORT}
  }}
}}
"""


@cache
def resolver_port() -> int:
    """The port to listen on in each namespace: 53 itself, if this kernel refuses the rules."""
    try:
        with netns.inside_new():
            firewall.load(_TABLE)
    except OSError as error:
        log.warning("no task with a namespace can listen on port %d: %s", DNS_PORT, error)
        return DNS_PORT
    return _HIDDEN_PORT


def redirect(namespace: Path) -> None:
    """Raises OSError. To repeat it does no harm."""
    if resolver_port() != DNS_PORT:
        with netns.inside(namespace):
            firewall.load(_TABLE)
