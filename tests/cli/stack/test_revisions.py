"""Dry runs, rollbacks and deploys of one service, with real containers."""

import pytest

from tests.cli.stack.stacks import service
from tests.conformance.cluster import free_port
from tests.images import PROGRAMS

pytestmark = pytest.mark.needs_root(*PROGRAMS, "nft", "runc crun")


def test_a_deploy_that_is_refused_has_changed_nothing(stack):
    own, taken = (f"{free_port()}:80" for _ in range(2))
    stack.write({"web": service(ports=[taken])})
    stack.deploy("--detach", "--name", f"other{stack.name}")
    stack.write({"old": service(ports=[own])})
    stack.deploy()
    before = stack.ids("old")

    stack.write({"new": service(ports=[own, taken])})
    assert "is taken" in stack.deploy("--prune", exits=1).err

    assert stack.jobs() == {stack.job("old")}
    assert not stack.cluster.get(f"/v1/job/{stack.job('old')}")["Stop"]
    assert stack.ids("old") == before
    stack.write({"new": service(ports=[own])})
    assert stack.changes("--prune") == {"new": "created"}


def test_a_change_is_previewed_deployed_to_one_service_and_rolled_back(stack):
    def write(release, **more):
        services = {"web": service(release, secrets=["key"]), "db": service(release)}
        stack.write(services | more, secrets={"key": {"file": "key.txt"}})
        (stack.roost.home / "key.txt").write_text(f"key {release}")

    write("1")
    stack.deploy()
    db, files = stack.ids("db"), stack.files()
    write("2", extra=service())

    plan = stack.deploy("--dry-run").out
    assert 'Service "extra" would be created' in plan
    assert 'box:1" => "' in plan
    assert (len(stack.jobs()), stack.files()) == (2, files)

    assert 'did you mean "web"' in stack.deploy("--service", "webb", exits=1).err
    assert stack.deploy("--service", "web", "--service", "extra").err == ""
    assert stack.run("web", "echo $RELEASE $(cat /run/secrets/key)") == ["2 key 2\n"]
    revisions = stack.roost.json("stack", "revisions", stack.name)
    assert [each["Changed"] for each in revisions] == [["extra", "web"], ["db", "web"]]

    assert "returns to revision 1" in stack.roost("stack", "rollback", stack.name).out
    assert stack.run("web", "echo $RELEASE $(cat /run/secrets/key)") == ["1 key 1\n"]
    assert stack.jobs() == {stack.job("web"), stack.job("db")}
    assert stack.ids("db") == db
