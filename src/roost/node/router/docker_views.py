"""Replicas in the shapes of Docker's API, as far as Traefik's two providers read them."""

import re
from collections.abc import Iterable
from typing import Any

from roost.model.catalogue import LabelledReplica

Document = dict[str, Any]

API_VERSION = "1.44"
VERSION = {"Version": "25.0.0", "ApiVersion": API_VERSION, "MinAPIVersion": "1.24", "Os": "linux"}


def container(replica: LabelledReplica) -> Document:
    own = {
        "com.docker.compose.project": replica.stack,
        "com.docker.compose.service": replica.service,
    }
    networks = {
        name: {"NetworkID": name, "IPAddress": ip} for name, ip in replica.addresses.items()
    }
    return {
        "Id": replica.id,
        "Name": f"/{_name(replica)}-{replica.number}",
        "State": {"Status": "running", "Running": True},
        "Config": {"Labels": own | _labels(replica, "docker")},
        "HostConfig": {"NetworkMode": next(iter(networks), "none")},
        "NetworkSettings": {
            "Networks": networks,
            "Ports": {f"{replica.port}/tcp": None} if replica.port else {},
        },
    }


def services(replicas: Iterable[LabelledReplica]) -> list[Document]:
    return list({_name(each): _service(each) for each in replicas}.values())


def tasks(replicas: Iterable[LabelledReplica], service_ids: Iterable[str]) -> list[Document]:
    return [
        {
            "ID": each.id,
            "ServiceID": _name(each),
            "Slot": number,  # Two that share a slot in an update would hide each other.
            "Status": {"State": "running"},
            "NetworksAttachments": [
                {"Network": {"ID": name}, "Addresses": [f"{ip}/32"]}
                for name, ip in each.addresses.items()
            ],
        }
        for number, each in enumerate(replicas, 1)
        if _name(each) in service_ids
    ]


def networks(replicas: Iterable[LabelledReplica]) -> list[Document]:
    names = sorted({name for each in replicas for name in each.addresses})
    return [{"Id": each, "Name": each, "Driver": "overlay", "Scope": "swarm"} for each in names]


def _service(replica: LabelledReplica) -> Document:
    labels = {"com.docker.stack.namespace": replica.stack} | _labels(replica, "swarm")
    spec = {"Name": _name(replica), "Labels": labels, "EndpointSpec": {"Mode": "vip"}}
    # Those of `lbswarm`, for which one replica stands in.
    own = [{"NetworkID": name, "Addr": f"{ip}/32"} for name, ip in replica.addresses.items()]
    return {"ID": _name(replica), "Spec": spec, "Endpoint": {"VirtualIPs": own}}


def _name(replica: LabelledReplica) -> str:
    return f"{replica.stack}_{replica.service}".removeprefix("_")


def _labels(replica: LabelledReplica, provider: str) -> dict[str, str]:
    """A stack's tags name what they define as the Nomad provider's."""
    return {k: re.sub(r"@nomad(?=\s*(,|$))", f"@{provider}", v) for k, v in replica.labels.items()}
