import json
from contextlib import closing

from roost.model.job.secrets import MASK
from roost.server.feed import MAX_COMMITS
from tests.api.calls import document, refusal, send
from tests.api.tenants import rule, token


def events_until(cluster, query, last_key):
    return read_until(send(cluster, "GET", f"/v1/event/stream?{query}"), last_key)


def read_until(connection, last_key):
    seen = []
    with closing(connection):
        for line in connection.getresponse():
            seen += json.loads(line).get("Events", [])
            if seen and seen[-1]["Key"] == last_key:
                return seen
    raise AssertionError(f"the stream ended after {seen}")


def test_a_stream_resumes_at_an_index_within_its_namespace(one_node):
    one_node.put("/v1/namespace/other", {})
    one_node.put("/v1/jobs", document("early", 0))
    index = one_node.put("/v1/jobs", document("missed", 0))["JobModifyIndex"]
    one_node.put("/v1/jobs?namespace=other", document("foreign", 0))
    one_node.put("/v1/jobs", document("last", 0))
    for space, keys in [("default", ["missed", "last"]), ("*", ["missed", "foreign", "last"])]:
        seen = events_until(one_node, f"topic=Job&index={index}&namespace={space}", "last")
        assert [each["Key"] for each in seen if each["Type"] == "JobRegistered"] == keys


def test_a_large_commit_arrives_whole_under_its_jobs_key(one_node):
    wide = document("wide", 120, {"LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1}})
    wide["Job"]["TaskGroups"][0]["EphemeralDisk"] = {"SizeMB": 10}  # Or it needs 36 GB free.
    one_node.put("/v1/jobs", wide)
    one_node.delete("/v1/job/wide?purge=true")
    one_node.put("/v1/node/pools", {"Name": "end"})
    seen = events_until(one_node, "topic=Allocation:wide&topic=NodePool:end", "end")
    assert len({each["Key"] for each in seen if each["Topic"] == "Allocation"}) == 120


def test_a_reader_that_does_not_keep_up_is_dropped_and_told_what_it_missed(cluster):
    with closing(send(cluster, "GET", "/v1/event/stream?topic=NodePool")) as connection:
        stream = connection.getresponse()
        for number in range(2 * MAX_COMMITS):  # The first half fills the sockets' buffers.
            cluster.put("/v1/node/pools", {"Name": "p", "Meta": {str(number): "x" * 16_000}})
        *_, last = stream
    assert "fell behind" in json.loads(last)["Error"]

    def missed_through(index):
        with closing(send(cluster, "GET", f"/v1/event/stream?topic=Job&index={index}")) as again:
            return int(again.getresponse().headers.get("X-Roost-Missed-Through", 0))

    floor = missed_through(1)
    assert floor >= MAX_COMMITS
    assert [missed_through(each) for each in (0, floor, floor + 1)] == [0, floor, 0]


def test_readers_of_one_commit_each_see_only_what_their_token_may(cluster):
    cluster.put("/v1/namespace/other", {})
    path = "/v1/event/stream?topic=Job&namespace=*"
    readers = [
        send(cluster, "GET", path),
        token(cluster, rule("default", "read-job")).begin(path),
        token(cluster, rule("*", "read-job", "submit-job")).begin(path),
    ]
    cluster.put("/v1/jobs?namespace=other", document("foreign", 0, Meta={"key": "theirs"}))
    cluster.put("/v1/jobs", document("own", 0, Meta={"key": "ours"}))
    shown = [
        {each["Key"]: each["Payload"]["Job"]["Meta"]["key"] for each in read_until(reader, "own")}
        for reader in readers
    ]
    everything = {"foreign": "theirs", "own": "ours"}
    assert shown == [everything, {"own": MASK}, everything]


def test_an_unknown_topic_is_refused_by_name(one_node):
    assert 'no topic "Jobs"' in refusal(one_node, "GET", "/v1/event/stream?topic=Jobs")
