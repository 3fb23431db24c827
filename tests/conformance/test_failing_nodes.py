"""A node where a group keeps failing is avoided, until the group's tasks change."""

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import wait
from tests.conformance.jobs import block

pytestmark = pytest.mark.beyond_nomad("it keeps sending replicas back to the failing node")

PREFERS_BAD = block("affinity", attribute="${node.unique.name}", value="bad", weight=100)
FAILS_ON_BAD = f'[ "$RELEASE-${{node.unique.name}}" = 1-bad ] && exit 1; {jobs.FOREVER}'


def picky(name, count, release=1, script=FAILS_ON_BAD):
    policies = (jobs.NO_RESTART, jobs.RESCHEDULE, jobs.update(max_parallel=0))
    return jobs.job(name, PREFERS_BAD, *policies, count=count, release=release, script=script)


@pytest.fixture
def burnt(cluster):
    """A cluster where the job `app` has just failed five times on its favourite node."""
    cluster.add_node("bad")
    cluster.submit(picky("app", 5))
    wait(lambda: len(cluster.allocations("app", ClientStatus="failed")) >= 5, "five failures")
    cluster.add_node("good")
    wait(lambda: jobs.nodes(cluster.running("app")) == ["good"] * 5, "all to move", timeout=90)
    return cluster


def test_new_replicas_avoid_the_node_too(burnt):
    on_bad = jobs.ids(burnt.allocations("app", NodeName="bad"))
    burnt.submit(picky("app", 8))
    jobs.runs(burnt, "app", 8)
    assert jobs.ids(burnt.allocations("app", NodeName="bad")) <= on_bad


def test_a_fixed_version_goes_back_to_the_node(burnt):
    burnt.submit(picky("app", 5, release=2))
    assert "bad" in jobs.nodes(jobs.runs(burnt, "app", 5, JobVersion=1))


def test_another_job_is_not_kept_away(burnt):
    burnt.submit(picky("other", 1, script=jobs.FOREVER))
    assert jobs.nodes(jobs.runs(burnt, "other", 1)) == ["bad"]


def test_the_node_is_still_used_when_no_other_fits(burnt):
    jobs.set_eligible(burnt, "good", False)
    on_bad = jobs.ids(burnt.allocations("app", NodeName="bad"))
    burnt.submit(picky("app", 6))
    wait(lambda: jobs.ids(burnt.allocations("app", NodeName="bad")) - on_bad, "a try on it")
