import pytest

from tests.api.calls import ask, document, refusal
from tests.api.tenants import furnish, rule, token

PATH = "/v1/what-if"
READS_NODES = 'node { policy = "read" }\n'


@pytest.fixture(scope="module")
def bank(one_node):
    return furnish(one_node, "bank")


def test_an_answer_names_what_stops_waits_and_is_stranded(one_node, bank):
    answer = one_node.put(PATH, {"Lose": [bank.node]})

    job = {"Namespace": "bank", "JobID": bank.name}
    assert answer["Headline"] == (
        "1 replica would stop. 1 job would wait, 1 volume would be stranded, "
        "1 sticky disk would be left behind."
    )
    assert answer["Stops"] == [job | {"Group": "g", "Slot": 0, "From": "n1", "To": ""}]
    assert [job.items() <= each.items() for each in answer["Waits"]] == [True]
    assert [(each["Volume"], each["NodeName"]) for each in answer["Stranded"]] == [
        ("", "n1"),
        (bank.name, "n1"),
    ]
    assert (answer["Absorbed"], answer["Moves"], answer["Failures"]) == (False, [], [])
    assert one_node.get(f"/v1/node/{bank.node}")["Status"] == "ready"


def test_a_job_that_may_not_be_read_is_counted_but_not_named(one_node, bank):
    outsider = token(one_node, READS_NODES + rule("default", "read-job"))
    insider = token(one_node, READS_NODES + rule("bank", "read-job"))
    for question in ({"Drain": [bank.node]}, {"AnyOneNode": True}):
        told, withheld = insider("PUT", PATH, question), outsider("PUT", PATH, question)
        assert bank.name in told.text
        assert "bank" not in withheld.text
        assert (withheld.json["Absorbed"], withheld.json["Withheld"]) == (False, True)
        assert withheld.json["Headline"] == told.json["Headline"]


def test_a_job_needs_what_its_plan_needs(one_node, bank):
    planner = token(one_node, READS_NODES + rule("default", "plan-job"))
    assert planner("PUT", PATH, document("new")).json["Starts"][0]["JobID"] == "new"
    assert ask(one_node, "GET", "/v1/job/new").status == 404

    elsewhere = planner("PUT", PATH, document("new", Namespace="bank"))
    assert (elsewhere.status, "plan-job or submit-job" in elsewhere.text) == (403, True)
    mounting = document("new")
    mounting["Job"]["TaskGroups"][0]["Volumes"] = {"data": {"Type": "host", "Source": "data"}}
    assert "mount-readwrite" in planner("PUT", PATH, mounting).text


@pytest.mark.parametrize(
    ("question", "status", "text"),
    [
        ({}, 400, "the question is empty"),
        ({"AnyOneNode": True, "Loose": ["n1"]}, 400, "unknown field `Loose`"),
        ({"Drain": "n1"}, 400, "$.Drain"),
        ({"Drain": ["nowhere"]}, 404, 'node "nowhere" not found'),
        ({"LoseWhere": {"node.datacenter": "dc9"}}, 404, 'its values are "dc1"'),
        ({"Job": {"ID": "hollow"}}, 400, "group"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(one_node, question, status, text):
    assert text in refusal(one_node, "PUT", PATH, question, status)
