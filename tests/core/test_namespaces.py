import pytest

from roost.model import commands
from roost.model.cluster import NamespaceSpec
from roost.model.commands import Conflict, Refused
from tests.core.world import job

STAGING = commands.PutNamespace((NamespaceSpec("staging"),))


def put(path="app/db", namespace="default", check_index=None, sealed=b"one"):
    return commands.PutVariable(namespace, path, "key", sealed, check_index)


def test_a_namespace_must_exist_keeps_jobs_apart_and_goes_only_when_empty(three):
    staged = job(top={"Namespace": "staging"})
    with pytest.raises(Refused, match='no namespace "staging"'):
        three.submit(staged)
    three.do(STAGING)
    three.deploy(job())
    three.submit(staged)
    with pytest.raises(Refused, match='the job "web"'):
        three.do(commands.DeleteNamespace("staging"))
    three.do(commands.StopJob("staging/web"))
    three.settle()
    three.do(commands.DeleteNamespace("staging"))
    assert [each.job for each in three.state.jobs] == ["default/web"]


def test_a_namespace_is_kept_for_a_dead_job_that_the_same_commit_brings_back(three):
    staged = job(top={"Namespace": "staging"})
    three.do(STAGING)
    three.submit(staged)
    three.do(commands.StopJob("staging/web"))
    three.settle()
    with pytest.raises(Refused, match='the job "web"'):
        three.do(commands.RegisterJob(staged), commands.DeleteNamespace("staging"))
    assert three.state.jobs["staging/web"].status == "running"


def test_check_and_set_sees_a_write_in_the_same_commit(world):
    won, lost = world.step(put(check_index=0), put(check_index=0, sealed=b"two")).results
    assert isinstance(lost, Conflict)
    with pytest.raises(Conflict):
        world.do(commands.DeleteVariable("default", "app/db", won.index + 1))
    world.do(commands.DeleteVariable("default", "app/db", won.index))
    assert not world.state.variables


@pytest.mark.parametrize("path", ["", "a b", "a/../b", "nomad", "nomad/keys/x", "x" * 129])
def test_a_wrong_path_is_refused(world, path):
    with pytest.raises(Refused):
        world.do(put(path))
