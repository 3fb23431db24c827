import pytest

from tests.conformance.cluster import ApiError, wait
from tests.conformance.everyday import prints
from tests.conformance.jobs import FOREVER, blocked, constraint, job, runs

META = "/v1/client/metadata"


def test_meta_starts_waiting_work_reaches_tasks_and_outlives_the_agent(cluster):
    node = cluster.add_node("n1", meta={"rack": "r1", "room": "a"})
    script = f"echo ${{meta.disk}}; {FOREVER}"
    cluster.submit(job("picky", constraint("${meta.disk}", "=", "ssd"), script=script))
    blocked(cluster, "picky")
    applied = cluster.put(META, {"Meta": {"disk": "ssd", "rack": None, "never": None}})
    assert applied == {
        "Meta": {"room": "a", "disk": "ssd"},
        "Static": {"rack": "r1", "room": "a"},
        "Dynamic": {"disk": "ssd", "rack": None},
    }
    prints(cluster, runs(cluster, "picky", 1)[0], "ssd")
    node.kill()
    node.start()
    assert wait(lambda: cluster.get(META), "the node to return") == applied
    assert cluster.get(f"/v1/node/{node.id}")["Meta"] == applied["Meta"]


@pytest.mark.parametrize(
    ("meta", "words"),
    [({}, "at least one"), ({"a b": "c"}, '"a b"'), ({"a": "x" * 70_000}, "over 65,536 bytes")],
)
def test_bad_meta_is_refused_and_changes_nothing(one_node, meta, words):
    with pytest.raises(ApiError, match=words):
        one_node.put(META, {"Meta": meta})
    assert one_node.get(META)["Dynamic"] == {}
