"""Commands about the cluster as a whole."""

from roost.core.workspace import Workspace
from roost.model.cluster import Cluster
from roost.model.commands import Receipt, TakeOffice


def take_office(work: Workspace, command: TakeOffice) -> Receipt:
    if work.clusters:
        work.update(work.clusters, work.cluster, term=work.cluster.term + 1)
    else:
        cluster = Cluster(id=work.new_id(), token_digest=command.token_digest, **work.birth())
        work.put(work.clusters, cluster)
    return Receipt(work.index)
