"""The state that is on disk: all that replies, reads and assignments ever see."""

from operator import attrgetter

from roost.model.allocation import Allocation
from roost.model.registration import split_job_key
from roost.state.grants import CompiledGrants
from roost.state.table import MultiIndex, Tally
from roost.state.tables import Tables


class Committed(Tables):
    def __init__(self) -> None:
        super().__init__()
        self.allocations_of_job = self.allocations.index(attrgetter("job"))
        self.allocations_on_node = self.allocations.index(attrgetter("node_id"))
        networked = self.allocations.where(lambda each: each.attachments or each.observed.services)
        self.attached = networked.index(lambda each: bool(each.attachments))
        self.providers = networked.index(lambda each: bool(each.listed_services))
        self.providers_of = networked.followed_by(MultiIndex(service_names))
        self.grants = CompiledGrants(self.policies, self.roles)
        self.policies_attached_in = self.policies.index(
            lambda each: each.spec.workload and each.spec.workload.namespace
        )
        self.credential_with = self.credentials.index(attrgetter("digest"))
        self.invitations_with = self.invitations.index(attrgetter("digest"))
        self.status_counts = self.allocations.followed_by(
            Tally(attrgetter("job", "group", "observed.status"))
        )


def service_names(allocation: Allocation) -> set[tuple[str, str]] | tuple[()]:
    """The namespace and name of each service that it has in the catalogue."""
    if not (listed := allocation.listed_services):
        return ()
    return {(split_job_key(allocation.job)[0], each.name) for each in listed}
