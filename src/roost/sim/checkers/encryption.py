"""Turning encryption on or off cuts no two nodes apart, and once it is on none sends plain text.

That is asked of the nodes that are not fenced. After a restore nothing is, until a leader has begun
a term, which fences them all.
"""

from itertools import permutations

from roost.model.encryption import SENDING_ENCRYPTED
from roost.sim.checkers.checker import Checker
from roost.sim.kernel import Kernel
from roost.sim.server import Commit
from roost.sim.trace import Violation

_RULE = "encryption"


class Encryption(Checker):
    _leaderless = False

    def restored(self) -> None:
        self._leaderless = True

    def committed(self, commit: Commit) -> None:
        self._leaderless = False
        for table, _, old, new in commit.writes:
            if table.name == "clusters" and old and old.encryption != new.encryption:
                self.evidence.trace.mark(
                    f"encryption went from {old.encryption} to {new.encryption}"
                )
        if any(table.name in ("clusters", "peers") for table, _, _, _ in commit.writes):
            self._check()

    def rewired(self, kernel: Kernel) -> None:
        if not self._leaderless:
            self._check()

    def _check(self) -> None:
        let_in = [each for each in self.state.peers if not each.fence_index]
        for peer in let_in:
            if not peer.key and self.state.cluster.encryption in SENDING_ENCRYPTED:
                raise Violation(_RULE, f"{peer.node_id} is let in, and has no key")
        kernels = [self.evidence.kernels[each.node_id] for each in let_in]
        kernels = [each for each in kernels if each.encryption]
        for each in kernels:
            if self.state.cluster.encryption == "on" and each.encryption not in SENDING_ENCRYPTED:
                raise Violation(_RULE, f"it is said to be on, and {each.name} sends plain text")
        for sender, receiver in permutations(kernels, 2):
            deaf = "off" if sender.encryption in SENDING_ENCRYPTED else "on"
            if receiver.encryption == deaf:
                text = f"{sender.name} is {sender.encryption}, while {receiver.name} is {deaf}"
                raise Violation(_RULE, text)
