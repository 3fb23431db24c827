"""The job that runs Traefik on each node. Its node gives it its routes; see node/router."""

from msgspec.structs import replace

from roost.formats.nomad import review_job
from roost.model.allowances import PROJECT_FILES
from roost.model.job import Job
from roost.model.problem import InvalidJob
from roost.model.record import SECOND
from roost.model.registration import SYSTEM_NAMESPACE
from roost.model.routing.records import ROUTER_FOLDER, ROUTER_ID, RoutingSpec

IMAGE = "traefik:v3.7"


def router_job(spec: RoutingSpec) -> Job:
    """Raises InvalidJob."""
    ports = {"web": spec.http_port, "websecure": spec.https_port}
    flags = [f"entrypoints.{name}.address=:{port}" for name, port in ports.items()]
    flags += (
        # Its own minute would cut off a large upload, or a stream of gRPC.
        "entrypoints.websecure.transport.respondingTimeouts.readTimeout=1h",
        f"providers.file.directory={ROUTER_FOLDER}/routes",
        "providers.providersThrottleDuration=10ms",
        "global.checkNewVersion=false",
        "global.sendAnonymousUsage=false",
        "log.noColor=true",
    )
    task = {
        "Name": "traefik",
        "Driver": "docker",
        "Config": {"image": spec.image, "network_mode": "host", "args": [f"--{e}" for e in flags]},
        "Resources": {"CPU": 50, "MemoryMB": 64, "MemoryMaxMB": -1},
        "KillSignal": "SIGTERM",
        "KillTimeout": 15 * SECOND,
    }
    reserved = [{"Label": name, "Value": port, "Protocol": "tcp"} for name, port in ports.items()]
    check = {"Type": "tcp", "Interval": SECOND, "Timeout": SECOND}
    group = {
        "Name": "proxy",
        "Tasks": [task],
        "Networks": [{"ReservedPorts": reserved}],
        "Services": [
            {"Name": "router", "Provider": "nomad", "PortLabel": "web", "Checks": [check]}
        ],
        "Constraints": [{"LTarget": f"${{attr.{PROJECT_FILES}}}", "Operand": "is_set"}],
        "RestartPolicy": {"Attempts": 5, "Interval": 10 * SECOND, "Delay": SECOND, "Mode": "delay"},
        # With no progress deadline, the first proxy that fails ends the wait.
        "Update": {"MinHealthyTime": SECOND, "ProgressDeadline": 0, "AutoRevert": True},
        "Disconnect": {"Replace": False},
    }
    document = {
        "ID": ROUTER_ID,
        "Type": "system",
        "NodePool": spec.node_pool,
        "TaskGroups": [group],
    }
    review = review_job(document)
    if review.job is None:
        raise InvalidJob(review.errors)
    return replace(review.job, namespace=SYSTEM_NAMESPACE)
