"""Jobs as a stack's services are, and nodes that let them bind paths."""

from msgspec.structs import replace

from roost.model import commands
from roost.model.allowances import Allowances
from roost.model.node import DriverStatus
from roost.model.registration import split_job_key
from roost.model.stack import STACK_META
from tests.core.world import fingerprint, job

_DOCKER = DriverStatus(True, True, "", allowances=Allowances(host_paths=("/",)))


def binding(*paths):
    """Each is a path, perhaps with `:ro`."""
    parts = (each.partition(":") for each in paths)
    volumes = [f"{path}:/mnt/{n}{colon}{mode}" for n, (path, colon, mode) in enumerate(parts)]
    return {"Config": {"image": "app", "network_mode": "host", "volumes": volumes}}


def service(name, *paths, **options):
    top = {"Meta": {STACK_META: "shop"}}
    return job(name, driver="docker", task=binding(*paths), top=top, **options)


def add_nodes(world, *names, **options):
    for node in (fingerprint(name, **options) for name in names):
        world.do(commands.RegisterNode(replace(node, drivers=node.drivers | {"docker": _DOCKER})))


def remove(world, name, keep_claims=True):
    world.stop(name)
    world.settle()
    world.do(commands.StopJob(f"default/{name}", purge=True, keep_claims=keep_claims))


def claims(world):
    found = world.state.claims
    return sorted((split_job_key(c.job)[1], c.slot, c.source, c.bind_node_id) for c in found)
