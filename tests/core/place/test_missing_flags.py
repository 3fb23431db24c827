from msgspec.structs import replace

from roost.model import commands
from roost.model.allowances import Allowances
from roost.model.node import DriverStatus
from tests.core.world import fingerprint, job, rule

CONFIG = {
    "image": "app",
    "network_mode": "host",
    "volumes": ["/srv/db:/db", "/my logs:/logs:ro"],
    "cap_add": ["net_admin"],
}


def add_node(world, name, meta=(), **allowed):
    drivers = {"docker": DriverStatus(True, True, "", allowances=Allowances(**allowed))}
    world.do(commands.RegisterNode(replace(fingerprint(name, meta=meta), drivers=drivers)))


def test_each_node_is_told_all_the_flags_that_it_lacks(world):
    add_node(world, "a")
    add_node(world, "b")
    add_node(world, "c", host_paths=("/srv",), capabilities=("all",))
    world.submit(job(type="batch", driver="docker", task={"Config": CONFIG}))
    assert world.why() == (
        "No node can take it. Node c must be started with --allow-host-path '/my logs:ro'. "
        "Nodes a, b must be started with --allow-capability net_admin "
        "--allow-host-path /srv/db --allow-host-path '/my logs:ro'."
    )


def test_no_flag_is_asked_of_a_node_that_a_constraint_rules_out(world):
    add_node(world, "a")
    add_node(world, "b", meta={"disk": "ssd"})
    world.submit(job(type="batch", Constraints=[rule("${meta.disk}", "=", "ssd")]))
    assert world.why() == (
        "No node can take it. Node a: ruled out by ${meta.disk} = ssd. "
        "Node b must be started with --enable-raw-exec."
    )


def test_a_job_for_every_node_names_the_flags_of_those_that_it_is_not_on(world):
    add_node(world, "a", privileged=True)
    add_node(world, "b", capabilities=("all",), host_paths=("/my logs",))
    world.deploy(job(type="system", driver="docker", task={"Config": CONFIG}))
    (reason,) = world.explain().reasons
    assert reason.node_ids == ("b",)
    assert reason.text == "Not placed until the node is started with --allow-host-path /srv/db."
