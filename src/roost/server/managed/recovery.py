"""Asking for a recovery from lost quorum, by a file in the data folder.

No API can take that request, since a server without a quorum may never get as far as serving. The
server itself does the work, as it has the keys and owns the files.
"""

import asyncio

from roost.host.errors import StartupError
from roost.protocol.quorum import Voter, objection_to_recovering
from roost.server.managed import addresses
from roost.server.managed.folder import Membership, StoreFolder


async def check(folder: StoreFolder) -> Membership:
    """Raises StartupError unless that server has lost its quorum, and can be recovered."""
    membership = folder.read()
    if not (membership and membership.state == "member" and folder.has_etcd_data):
        raise StartupError(
            f"{folder.data_dir} is not the data folder of a server that runs its own etcd, "
            "so there is no quorum to recover"
        )
    others = [each for each in membership.peers.values() if each != membership.peer]
    failures = await asyncio.gather(*map(addresses.failure_to_dial, others))
    voters = [Voter(peer, not failure) for peer, failure in zip(others, failures, strict=True)]
    if objection := objection_to_recovering([Voter(membership.peer, True), *voters]):
        raise StartupError(objection)
    return membership
