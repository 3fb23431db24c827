from roost.model.stack import STACK_META
from tests.api.calls import document


def test_jobs_are_searched_by_id_and_stack_and_stacks_hold_their_own(cluster):
    cluster.put("/v1/jobs", document("alone", 0))
    cluster.put("/v1/jobs", document("member", 0, Meta={STACK_META: "shop"}))

    def found(query):
        return [each["ID"] for each in cluster.get(f"/internal/ui/jobs?{query}")["Rows"]]

    assert found("q=") == found("parent=") == ["alone", "member"]
    assert (found("q=ALO"), found("q=shop"), found("parent=other")) == (["alone"], ["member"], [])
    (stack,) = cluster.get("/internal/ui/stacks")
    assert (stack["Name"], [each["ID"] for each in stack["Jobs"]]) == ("shop", ["member"])
