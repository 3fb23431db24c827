"""The scheduler's settings, node pools and namespaces."""

from roost.api.views import Json
from roost.api.views.acl import content_hash
from roost.api.views.fields import indexes
from roost.model.cluster import Cluster, Namespace, Pool

PREEMPTION_KEYS = {
    "SystemSchedulerEnabled": "system",
    "SysBatchSchedulerEnabled": "sysbatch",
    "ServiceSchedulerEnabled": "service",
    "BatchSchedulerEnabled": "batch",
}
"""The switch that lets each type of job evict others."""


def scheduler_view(cluster: Cluster) -> Json:
    preempting = cluster.settings.preempting
    return {
        "SchedulerAlgorithm": cluster.settings.algorithm,
        "PreemptionConfig": {key: kind in preempting for key, kind in PREEMPTION_KEYS.items()},
        "MemoryOversubscriptionEnabled": True,
        "RejectJobRegistration": False,
        "PauseEvalBroker": False,
        "CreateIndex": cluster.create_index,
        "ModifyIndex": cluster.settings_index,
    }


def pool_view(pool: Pool) -> Json:
    spec = pool.spec
    return {
        "Name": spec.name,
        "Description": spec.description,
        "Meta": spec.meta or None,
        "SchedulerConfiguration": spec.algorithm and {"SchedulerAlgorithm": spec.algorithm},
        "Hash": content_hash(spec),
        **indexes(pool),
    }


def namespace_view(namespace: Namespace) -> Json:
    return {
        "Name": namespace.spec.name,
        "Description": namespace.spec.description,
        "Meta": namespace.spec.meta or None,
        "Quota": "",
        "Capabilities": None,
        "NodePoolConfiguration": None,
        "VaultConfiguration": None,
        "ConsulConfiguration": None,
        "Hash": content_hash(namespace.spec),
        **indexes(namespace),
    }
