"""Partitions between the processes of a cluster on loopback, in the namespace of tests/isolated.

Each server and node runs with a group id of its own, which marks the connections that it opens. So
a rule can tell who dials whom, and the clients still reach everyone.
"""

import os
import subprocess
from contextlib import contextmanager

from tests.conformance.cluster import is_isolated
from tests.conformance.trio import Trio

VERDICTS = {"drop": "drop", "reject": "tcp flags & rst == 0 reject with tcp reset"}
_FIRST_GROUP = 61000
_TABLE = """
table ip chaos {
  chain dialled { type filter hook output priority 0; }
  chain cut { type filter hook input priority 0; }
}"""


def can_partition():
    return os.geteuid() == 0 and is_isolated()


def _nft(script):
    assert can_partition(), "only root may cut links, and only inside tests/isolated"
    subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)


class DivisibleTrio(Trio):
    def start_servers(self):
        self._groups = {}
        _nft(_TABLE)
        super().start_servers()

    def command(self, name, argv):
        group = self._groups.setdefault(name, _FIRST_GROUP + len(self._groups))
        _nft(f"add rule ip chaos dialled ct state new meta skgid {group} ct mark set {group}")
        return ["setpriv", f"--regid={group}", "--clear-groups", *argv]

    @contextmanager
    def partitioned(self, these, those, how):
        """Nothing passes between the two sides, whichever of them dialled."""
        pairs = [pair for a in these for b in those for pair in ((a, b), (b, a))]
        _nft(
            "".join(
                f"add rule ip chaos cut ct mark {self._groups[caller.name]} meta l4proto tcp "
                f"ct original proto-dst {port} {VERDICTS[how]}\n"
                for caller, callee in pairs
                if caller not in self.etcd and (port := self._port_of(callee))
            )
        )
        try:
            yield
        finally:
            _nft("flush chain ip chaos cut")

    def close(self):
        super().close()
        _nft("delete table ip chaos")

    def _port_of(self, process):
        """None for a node, which nobody dials."""
        if process in self.etcd:
            return process.endpoint.rpartition(":")[2]
        return self.ports[process][0] if process in self.ports else None
