"""What `deploy` and `status` say of a stack is so, and is in a stack's words."""

import re

import pytest

from tests.cli.stack.stacks import SERVE, awaiting, one_shot, service
from tests.conformance.cluster import wait
from tests.images import PROGRAMS

pytestmark = pytest.mark.needs_root(*PROGRAMS, "nft", "runc crun")

CHECK = {"test": "test -e /tmp/up", "interval": "200ms", "retries": 2}


def replicas(stack):
    return stack.roost.json("stack", "status", stack.name)["Services"][0]["Replicas"]


def test_old_replicas_are_counted_while_they_serve(stack):
    def write(script):
        check = CHECK | {"start_period": "1h", "start_interval": "200ms"}
        more = {"update": {"order": "start-first"}, "deploy": {"replicas": 2}}
        stack.write({"web": service(script=script, healthcheck=check, **more)})

    write(f"touch /tmp/up; {SERVE}")
    stack.deploy()
    write(SERVE)
    stack.deploy("--detach")
    wait(lambda: replicas(stack) == "2 old and 1 new running, 0 of 2 updated", "all three")


def test_a_container_that_turns_unhealthy_is_no_longer_called_healthy(stack):
    web = service(script=f"touch /tmp/up; {SERVE}", healthcheck=CHECK)
    del web["deploy"]  # Without it, nothing restarts the container.
    stack.write({"web": web})
    stack.deploy()
    stack.run("web", "rm /tmp/up")
    wait(lambda: replicas(stack) == "1/1 running, 1 unhealthy", "the check to fail")
    assert re.search(r"running +unhealthy", stack.roost("stack", "status", stack.name).out)
    assert 'Service "web" is unhealthy in 1 of 1 container' in stack.deploy(exits=1).err


def test_a_service_that_runs_once_is_followed_past_its_deployment_to_its_end(stack):
    stack.write({"backup": one_shot("sleep 2; echo disk full >&2; exit 1")})
    assert "disk full" in stack.deploy(exits=1).err


def test_one_that_goes_on_running_is_not_called_deployed(stack):
    stack.write({"worker": one_shot(SERVE)})
    stack.deploy("--detach")
    wait(lambda: replicas(stack) == "1/1 running", "the worker")
    printed = stack.deploy().out
    assert 'Service "worker" still runs' in printed
    assert "is deployed" not in printed


def test_a_failure_is_told_once_however_many_depend_on_it(stack):
    dependent = service(depends_on=awaiting("migrate", "completed_successfully"))
    last = service(depends_on=["one"])
    stack.write({"migrate": one_shot("exit 3"), "one": dependent, "two": dependent, "last": last})
    deployed = stack.deploy(exits=1)
    status = stack.roost("stack", "status", stack.name).out
    assert (deployed.err.count("Exit Code: 3"), status.count("Exit Code: 3")) == (1, 1)
    assert 'Service "last" depends on "one", which cannot start either' in deployed.err
    assert "Exit Code: 3" in stack.roost("why", stack.job("one")).out
    assert not re.findall(r"(?i)group|slot|alloc", deployed.out + deployed.err + status)
    listed = {each["Name"]: each["Status"] for each in stack.roost.json("stack", "list")}
    assert listed[stack.name] == "failed"


def test_what_a_deploy_suggests_works_as_printed_in_a_namespace(stack):
    stack.roost("namespace", "apply", "shop")
    stack.write(
        {"web": service(secrets=["key"], volumes=["files:/files"], networks=["proxy"])},
        secrets={"key": {"external": True}},
        volumes={"files": {"external": True}},
        networks={"proxy": {"external": True}},
    )
    (stack.roost.home / "FILE").write_text("hush")
    hints = re.findall("`roost (.*?)`", stack.deploy("-n", "shop", exits=1).err)
    assert len(hints) == 3
    for hint in hints:
        stack.roost(*hint.split())
    stack.deploy("-n", "shop")


def test_replicas_that_a_scale_left_alone_are_not_called_old(stack):
    stack.write({"web": service()})
    stack.deploy()
    stack.roost("job", "scale", stack.job("web"), 2)
    assert replicas(stack) == "2/2 running"
