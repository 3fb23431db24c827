from prometheus_client.parser import text_string_to_metric_families

from tests.api.calls import ask, document


def test_both_formats_count_what_a_job_waits_for_and_a_node_holds(one_node):
    name = 'odd"name'
    one_node.put("/v1/jobs", document(name, 3, {"Resources": {"CPU": 1, "MemoryMB": 10_000}}))
    page = ask(one_node, "GET", "/v1/metrics?format=prometheus").text
    samples = {s.name: s for each in text_string_to_metric_families(page) for s in each.samples}
    queued = samples["nomad_nomad_job_summary_queued"]
    assert (queued.labels["job"], queued.value) == (name, 2)
    assert samples["roost_scheduler_missed_wakeups_total"].value == 0
    gauges = {each["Name"]: each["Value"] for each in one_node.get("/v1/metrics")["Gauges"]}
    assert gauges["nomad.client.allocated.memory"] == 10_000
