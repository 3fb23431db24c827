from tests.api.calls import refusal
from tests.conformance.jobs import deployment, job, on, update


def test_why_names_the_waiting_slots_and_the_rule_that_nodes_fail(one_node):
    one_node.submit(job("picky", on("n9"), count=2))

    answer = one_node.get("/v1/job/picky/why")

    assert (answer["JobID"], answer["Settled"]) == ("picky", False)
    (reason,) = (each for each in answer["Reasons"] if each["Slots"])
    assert (reason["Group"], reason["Slots"]) == ("g", [0, 1])
    assert "Node n1: ruled out by ${node.unique.name}" in reason["Text"]


def test_why_names_nodes_for_a_system_job(one_node):
    one_node.submit(job("huge", type="system", memory=99_999))
    assert ["n1"] in [each["Nodes"] for each in one_node.get("/v1/job/huge/why")["Reasons"]]


def test_why_has_no_reasons_for_a_job_that_runs(one_node):
    one_node.submit(job("fine", update()))
    deployment(one_node, "fine", 0)
    answer = one_node.get("/v1/job/fine/why")
    assert (answer["Settled"], answer["Reasons"]) == (True, [])


def test_why_of_an_unknown_job_gets_404(one_node):
    assert refusal(one_node, "GET", "/v1/job/nope/why", status=404) == 'job not found: "nope"'
