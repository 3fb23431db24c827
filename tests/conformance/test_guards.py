"""Who is let in, and what bad input gets."""

import codecs
import json
import os
import time
import urllib.error
import urllib.request

import pytest

from tests.conformance import jobs
from tests.conformance.cluster import ApiError

pytestmark = pytest.mark.skipif(os.environ.get("TARGET") == "nomad", reason="Roost only")


def answer(cluster, method, path, body=None, token=None):
    headers = {} if token is None else {"X-Nomad-Token": token}
    call = urllib.request.Request(cluster.address + path, body, headers, method=method)
    try:
        with urllib.request.urlopen(call, timeout=10) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code


@pytest.mark.parametrize("token", [None, "", "00000000-0000-0000-0000-000000000000"])
@pytest.mark.parametrize(
    "route",
    ["GET /v1/jobs", "GET /v1/nodes", "GET /v1/allocations", "PUT /v1/jobs", "PUT /v1/jobs/parse"],
)
def test_nothing_is_served_without_the_token(one_node, route, token):
    method, path = route.split()
    assert answer(one_node, method, path, b"{}" if method == "PUT" else None, token) == 403


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b'{"Job": null}', b'{"Job": {"ID": 7}}', b"\xff\xfe", b"[" * 100_000],
    ids=["empty", "cut-short", "list", "null", "wrong-type", "binary", "deep"],
)
def test_a_malformed_request_is_the_callers_error(one_node, body):
    assert answer(one_node, "PUT", "/v1/jobs", body, one_node.token) == 400
    assert one_node.get("/v1/status/leader")


def with_meta(expression):
    return jobs.job("x", f"meta {{\n  a = {expression}\n}}")


TOO_MUCH = {
    "nesting": with_meta("[" * 50_000 + "]" * 50_000),
    "expansion": with_meta(
        "length([for a in range(1000): [for b in range(1000): [for c in range(1000): c]]])"
    ),
    "count": jobs.job("x", count=2_000_000_000),
}


@pytest.mark.parametrize("kind", TOO_MUCH)
def test_a_job_past_a_limit_is_refused_quickly(one_node, kind):
    started = time.monotonic()
    with pytest.raises(ApiError, match=r"(?i)limit") as refusal:
        one_node.submit(TOO_MUCH[kind])
    assert refusal.value.status in (400, 413)
    assert time.monotonic() - started < 10


def test_a_job_sent_to_the_server_cannot_read_its_files(one_node, tmp_path):
    (tmp_path / "private").write_text("not for callers")
    text = with_meta(f'file("{tmp_path}/private")')
    with pytest.raises(ApiError) as refusal:
        one_node.put("/v1/jobs/parse", {"JobHCL": text})
    assert "not for callers" not in refusal.value.body


@pytest.mark.needs_nomad
def test_a_task_does_not_inherit_the_agents_token(one_node):
    one_node.submit(jobs.job("env", script=f"env; echo listed; {jobs.FOREVER}"))
    (allocation,) = jobs.runs(one_node, "env", 1)
    time.sleep(1)
    printed = one_node.nomad("alloc", "logs", "-stdout", allocation["ID"])
    assert "listed" in printed
    assert one_node.token not in printed


def test_a_task_name_cannot_leave_its_folder(one_node):
    with pytest.raises(ApiError) as refusal:
        one_node.submit(jobs.job("x").replace('task "main"', 'task "../../main"'))
    assert refusal.value.status == 400


PLAIN = jobs.job("saved", jobs.block("meta", city="Zürich"))
SAVED = {
    "crlf": PLAIN.replace("\n", "\r\n").encode(),
    "bom": codecs.BOM_UTF8 + PLAIN.encode(),
    "utf-16": PLAIN.replace("\n", "\r\n").encode("utf-16"),
    "tabs": PLAIN.replace(" = ", "\t=\t").encode(),
    "comments": f"# title\n/* a\nnote */\n\n{PLAIN} // end".encode(),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_job_file_reads_the_same_however_it_was_saved(one_node, tmp_path, how):
    def read(content):
        (tmp_path / "job.nomad.hcl").write_bytes(content)
        return json.loads(one_node.roost("job", "run", "--output", str(tmp_path / "job.nomad.hcl")))

    assert read(SAVED[how]) == read(PLAIN.encode())


def test_a_misspelt_setting_gets_its_line_and_the_right_spelling(one_node, tmp_path):
    text = jobs.job("typo").replace("kill_timeout", "kill_timout")
    line = text[: text.index("kill_timout")].count("\n") + 1
    (tmp_path / "typo.nomad.hcl").write_text(text)
    printed = one_node.roost("job", "run", str(tmp_path / "typo.nomad.hcl"), exits=(1,))
    assert f"typo.nomad.hcl:{line}" in printed
    assert "kill_timeout" in printed
    assert "Traceback" not in printed
