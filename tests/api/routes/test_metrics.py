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


def test_a_server_measures_itself(one_node):
    one_node.put("/v1/network/small", {"Subnet": "10.9.0.0/29"})
    page = ask(one_node, "GET", "/v1/metrics?format=prometheus").text
    families = text_string_to_metric_families(page)
    values = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    for name in ("roost_loop_lag_seconds", "roost_step_seconds", "roost_commit_seconds"):
        assert values[f"{name}_bucket", "+Inf"] == values[f"{name}_count",] > 0
    assert values["roost_leader",] == values["roost_links",] == 1
    free = one_node.get("/v1/network/small")["Free"]
    assert values["roost_pool_addresses", "small", "free"] == free > 0


def test_health_needs_no_token_and_has_nomads_form(one_node):
    answer = ask(one_node, "GET", "/v1/agent/health", headers={})
    assert (answer.status, answer.json) == (200, {"server": {"ok": True, "message": "ok"}})
    assert ask(one_node, "GET", "/v1/agent/health?type=client", headers={}).status == 500
