import pytest

from tests.cli.stack.stacks import SERVE, service
from tests.conformance.cluster import free_port, wait
from tests.images import PROGRAMS

pytestmark = pytest.mark.needs_root(*PROGRAMS, "nft", "runc crun")


def test_every_address_returns_even_if_a_task_was_stopping(stack):
    """swarmkit#3230"""
    stack.roost("network", "create", "outside")
    slow = service(
        script=SERVE.replace("'exit 0'", "'sleep 1; exit 0'"),
        networks=["default", "outside"],
        ports=[f"{free_port()}:80"],
        deploy={"replicas": 2},
    )
    stack.write({"web": slow}, networks={"outside": {"external": True}})
    for _ in range(2):
        stack.deploy()
        assert stack.cluster.get("/v1/network/outside")["Held"] == 2
        stack.cluster.put(f"/v1/allocation/{stack.ids('web')[0]}/stop")
        assert stack.roost("stack", "remove", stack.name).err == ""
        left = {
            each["Name"]: each["Size"] - each["Free"] for each in stack.cluster.get("/v1/networks")
        }
        assert left == {"outside": 0, "ingress": 0}
        assert stack.jobs() == set()
    assert stack.cluster.get("/v1/vars") == []


def test_data_is_kept_for_the_next_deploy_until_it_is_asked_to_go(stack):
    db = service(volumes=["named:/named", "/anonymous"], configs=["motto"])
    stack.write({"db": db}, volumes={"named": None}, configs={"motto": {"content": "early bird"}})
    stack.deploy()
    stack.run("db", "echo one > /named/file; echo two > /anonymous/file")
    printed = stack.roost("stack", "remove", stack.name).out
    assert f"2 volumes, which `roost stack remove --volumes {stack.name}` deletes" in printed
    assert stack.files() == stack.networks() == set()
    assert [each["Status"] for each in stack.roost.json("stack", "list")] == ["removed"]

    stack.deploy()
    assert stack.run("db", "cat /named/file /anonymous/file") == ["one\ntwo\n"]
    stack.roost("stack", "remove", stack.name)
    assert stack.roost("stack", "remove", "--volumes", stack.name).err == ""
    assert stack.volumes() == set()
    assert not stack.cluster.get("/v1/volumes/claims")
    assert stack.roost.json("stack", "list") == []


def test_a_volume_that_came_before_the_stack_or_has_become_external_is_never_deleted(stack):
    older, freed = f"{stack.name}_older", f"{stack.name}_freed"
    stack.roost("volume", "create", older)
    services = {"db": service(volumes=["older:/one", "freed:/two"])}
    stack.write(services, volumes={"older": None, "freed": None})
    stack.deploy()
    stack.write(services, volumes={"older": None, "freed": {"external": True, "name": freed}})
    stack.deploy("--detach")
    stack.roost("stack", "remove", "--volumes", stack.name)
    assert stack.volumes() == {older, freed}


def test_why_says_what_a_removal_waits_for(stack):
    script = "trap '' TERM; sleep 600"
    web = service(script=script, depends_on=["db"], stop_grace_period="5m")
    stack.write({"db": service(), "web": web})
    stack.deploy()
    (stopping,) = stack.running("web")
    stack.cluster.delete(f"/v1/stack/{stack.name}")

    reasons = [
        f'Service "web" is stopping, with 1 container left on node "{stopping["NodeName"]}". '
        "Each is killed at the end of its stop_grace_period.",
        'Service "db" is stopped only after what depends on it has ended: "web".',
    ]
    told = "\n  ".join([f'Stack "{stack.name}" is being removed.', *reasons]) + "\n"
    assert stack.roost("why", stack.name).out == told
    assert stack.roost("why", stack.job("db")).out.endswith(told)
    assert stack.roost("why").out.endswith(told)
    assert stack.cluster.get(f"/v1/stack/{stack.name}/status")["State"] == "removing"
    drawn = {each["Name"]: each["State"] for each in stack.cluster.get("/internal/ui/stacks")}
    assert drawn[stack.name] == "removing"
    explanation = stack.roost.json("why", stack.name)
    assert ([each["Text"] for each in explanation["Reasons"]], explanation["Settled"]) == (
        reasons,
        False,
    )

    stack.cluster.put(f"/v1/client/allocation/{stopping['ID']}/signal", {"Signal": "KILL"})
    wait(lambda: stack.name not in str(stack.cluster.get("/v1/stacks")), "the removal")
    assert "is being removed" not in stack.roost("why").out
