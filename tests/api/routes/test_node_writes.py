import pytest

from tests.api.calls import document, refusal
from tests.conformance import jobs
from tests.conformance.jobs import job, on, runs, update


@pytest.fixture
def node(one_node):
    """The node's path, with nothing left on it afterwards."""
    yield f"/v1/node/{one_node.nodes['n1'].id}"
    jobs.reset(one_node)


def test_a_drain_shows_on_its_node_until_it_is_cancelled(one_node, node):
    one_node.put("/v1/jobs", document("patient", Type="batch"))
    runs(one_node, "patient", 1)

    spec = {"Deadline": 600 * 10**9, "IgnoreSystemJobs": True}
    one_node.put(f"{node}/drain", {"DrainSpec": spec, "MarkEligible": True, "Meta": {"by": "me"}})

    view = one_node.get(node)
    assert (view["Drain"], view["SchedulingEligibility"]) == (True, "ineligible")
    assert spec.items() <= view["DrainStrategy"].items()
    assert view["DrainStrategy"]["ForceDeadline"] > view["DrainStrategy"]["StartedAt"]
    assert (view["LastDrain"]["Status"], view["LastDrain"]["Meta"]) == ("draining", {"by": "me"})
    assert "is draining" in refusal(
        one_node, "PUT", f"{node}/eligibility", {"Eligibility": "eligible"}
    )

    one_node.put(f"{node}/drain", {"DrainSpec": None})

    view = one_node.get(node)
    assert (view["DrainStrategy"], view["LastDrain"]["Status"]) == (None, "canceled")
    assert view["SchedulingEligibility"] == "ineligible"


@pytest.mark.needs_nomad
@pytest.mark.parametrize("options", [("-deadline", "1m"), ("-force", "-ignore-system")])
def test_nomad_follows_a_drain_to_its_end(one_node, node, options):
    one_node.submit(job("moved", update()))
    (moved,) = runs(one_node, "moved", 1)

    output = one_node.nomad(
        "node", "drain", "-enable", "-yes", *options, moved["NodeID"], timeout=30
    )

    assert "All allocations on node" in output
    view = one_node.get(f"/v1/allocation/{moved['ID']}")
    assert (view["ClientStatus"], view["DesiredTransition"]) == ("complete", {"Migrate": True})


@pytest.mark.needs_nomad
def test_nomad_does_not_wait_for_an_empty_node_to_drain(cluster):
    empty = cluster.add_node("empty")
    cluster.nomad("node", "drain", "-enable", "-yes", empty.id, timeout=30)
    assert cluster.get(f"/v1/node/{empty.id}")["LastDrain"]["Status"] == "complete"


def test_evaluating_a_node_evaluates_its_jobs_and_all_system_jobs(one_node, node):
    one_node.submit(job("here", update()))
    one_node.submit(job("elsewhere", on("n9")))
    one_node.submit(job("everywhere", on("n9"), type="system"))
    nightly = document("nightly", Type="sysbatch", Periodic={"Specs": ["@yearly"]})
    one_node.put("/v1/jobs", nightly)  # It runs nothing itself.

    found = one_node.put(f"{node}/evaluate")["EvalIDs"]

    assert [one_node.get(f"/v1/evaluation/{i}")["JobID"] for i in found] == ["everywhere", "here"]


def test_a_purged_node_is_gone_and_its_allocations_are_lost(cluster):
    gone = cluster.add_node("gone")
    cluster.put("/v1/jobs", document("web"))
    (allocation,) = runs(cluster, "web", 1)
    gone.kill()

    cluster.put(f"/v1/node/{gone.id}/purge")

    assert cluster.get("/v1/nodes") == []
    assert jobs.status(cluster, allocation) == "lost"


@pytest.mark.parametrize(
    ("route", "body", "message"),
    [
        ("eligibility", {"Eligibility": "yes"}, 'Eligibility is "yes"'),
        ("drain", {"DrainSpec": {"Deadline": "1h"}}, "DrainSpec.Deadline"),
        ("drain", {"DrainSpec": {"Deadline": 2**63 - 1}}, "DrainSpec.Deadline"),
        ("drain", {"Meta": {"a": "b" * 20_000}}, "Meta is over the limit"),
    ],
)
def test_a_wrong_change_is_refused_by_name(one_node, node, route, body, message):
    assert message in refusal(one_node, "PUT", f"{node}/{route}", body)


@pytest.mark.parametrize("route", ["drain", "eligibility", "purge", "evaluate"])
def test_an_unknown_node_gets_404(one_node, route):
    text = refusal(one_node, "PUT", f"/v1/node/x/{route}", {"Eligibility": "eligible"}, 404)
    assert text == 'node "x" not found'
