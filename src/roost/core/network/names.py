"""Giving back service addresses and ingress ports.

They last while any allocation that bears on a decision has them, so a service keeps its address
through an update, and while its only replica waits to be rescheduled.
"""

from collections.abc import Iterable

from roost.core.network import pools
from roost.model.allocation import Allocation
from roost.state.draft import Draft


def give_back(draft: Draft, former: Iterable[Allocation]) -> None:
    """`former` are rows as they were before a change."""
    for allocation in former:
        for key in allocation.service_keys:
            if not draft.bearers[key]:
                for lease in list(draft.leases_of_holder[key]):
                    pools.free(draft, lease)
        for port in allocation.published:
            publication = draft.publications.get(port.publication_key)
            if publication and not draft.bearers[port.publication_key]:
                draft.delete(draft.publications, publication)
