"""The reference tables about servers and nodes have the code's names and numbers."""

import inspect
import re
from pathlib import Path

import pytest

from roost.api import parse_worker, parser, requests
from roost.api.limits import admission, connections
from roost.api.routes import job_writes, link
from roost.api.views import events
from roost.formats.policy import reader
from roost.journal import sealing, sqlite
from roost.journal.etcd import layout
from roost.model import messages
from roost.node.tasks import environment
from roost.protocol import commit
from roost.server import what_if
from roost.state import codec
from tests.api.calls import document

REFERENCE = Path(__file__).parents[2] / "docs/reference"
KIB, MIB, GIB = 2**10, 2**20, 2**30


def table(page, heading):
    """The cells after the first, by the first, of each table whose first heading is `heading`."""
    text = (REFERENCE / f"{page}.md").read_text()
    bodies = re.findall(rf"^\| {re.escape(heading)} \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    rows = [line.split("|")[1:-1] for line in "".join(bodies).splitlines()]
    return {first.strip(): [cell.strip() for cell in rest] for first, *rest in rows}


def names(*cells):
    return set(re.findall(r"`([^`]+)`", " ".join(cells)))


def expanded(name):
    """`a.{b,c}` is `a.b` and `a.c`."""
    if not (braces := re.search(r"\{(.*?)\}", name)):
        return {name}
    return {
        each
        for choice in braces[1].split(",")
        for each in expanded(name.replace(braces[0], choice, 1))
    }


def test_the_metrics_are_those_that_a_server_gives(one_node):
    data = {"data": {"Type": "host", "Source": "data", "Provision": "once"}}
    one_node.put("/v1/jobs", web := document("web", 1, {}))
    web["Job"] |= {"ID": "db", "Name": "db"}
    web["Job"]["TaskGroups"][0] |= {"Volumes": data, "Backup": {}}
    one_node.put("/v1/jobs", web)
    answer = one_node.get("/v1/metrics")
    given = {each["Name"] for kind in ("Gauges", "Counters", "Samples") for each in answer[kind]}
    assert set().union(*map(expanded, names(*table("monitoring", "Name")))) == given


def test_the_alerts_query_metrics_that_are_listed():
    listed = {name.replace(".", "_") for name in names(*table("monitoring", "Name"))}
    queries = " ".join(query for (query,) in table("monitoring", "Trouble").values())
    queried = set(re.findall(r"(roost_\w+?)(?:_bucket|_total)?\b", queries))
    assert queried
    assert queried <= listed


def test_the_attributes_are_those_that_a_node_reports(one_node):
    listed = {
        prefix + name
        for prefixes, (cell,) in table("node", "Attributes under").items()
        for prefix in names(prefixes)
        for name in names(cell)
    }
    reported = one_node.get(f"/v1/node/{one_node.nodes['n1'].id}")["Attributes"]
    varying = ("driver.", "cpu.modelname", "os.version")  # Not every machine has these.
    assert {each for each in listed ^ set(reported) if not each.startswith(varying)} == set()


def test_a_tasks_variables_are_those_that_a_node_sets():
    listed = names(*table("tasks", "Variables, after `NOMAD_`"))
    stems = {re.sub(r"v[46]|_(task_)?label|_(key|KEY)$", "", name) for name in listed}
    in_source = re.findall(r'"NOMAD_([A-Z_]*[A-Z])', inspect.getsource(environment))
    assert stems == set(in_source) - {"TOKEN"}


def test_the_capabilities_are_those_that_a_policy_may_have():
    rows = {
        first: names(cell) for first, (cell,) in table("access-control", "In a namespace").items()
    }
    assert set().union(*rows.values()) == set(reader.NAMESPACE.capabilities)
    rows['`policy = "write"`'] |= rows['`policy = "read"`']
    for level in ("read", "write", "scale"):
        assert rows[f'`policy = "{level}"`'] == set(reader.NAMESPACE.shorthands[level])


@pytest.mark.parametrize(
    ("block", "kind"),
    [("path", reader.PATH), ("node_pool", reader.NODE_POOL), ("host_volume", reader.HOST_VOLUME)],
)
def test_a_policys_other_blocks_take_the_listed_words(block, kind):
    rows = table("access-control", "Block")
    [(levels, capabilities)] = (rows[first] for first in rows if first.startswith(f"`{block} "))
    assert names(levels) - set(kind.capabilities) <= set(kind.shorthands) <= names(levels)
    assert names(capabilities) == set(kind.capabilities)


def test_the_events_are_those_that_a_server_sends():
    rows = table("api", "Topic")
    assert names(*rows) == set(events.TOPICS)
    words = set(re.findall(r'"((?:[A-Z][a-z]+){2,})"', inspect.getsource(events)))
    assert names(*(cells[-1] for cells in rows.values())) == words - {*events.TOPICS, "FilterKeys"}


def test_the_versions_of_formats_are_the_current_ones():
    assert {name: int(now) for name, (now, _) in table("server", "Version of").items()} == {
        "Layout": sqlite.LAYOUT_VERSION,
        "Format": codec.FORMAT_VERSION,
        "Sealed format": sealing.FORMAT,
        "Protocol": messages.PROTOCOL_VERSION,
    }
    etcd_keys = table("high-availability", "Key, under the prefix")
    assert names(*etcd_keys["`layout`"]) == {str(layout.LAYOUT_VERSION)}


LIMITS = {
    "A request's body": f"{requests.MAX_BODY_BYTES // MIB} MiB",
    "Commands waiting": f"{commit.MAX_WAITING:,}",
    "Job files waiting": f"{parser.MAX_WAITING}",
    "Parsing one": f"{parser.TIME_LIMIT_S} s, {parse_worker.MEMORY_LIMIT_BYTES // GIB} GiB",
    "A job's source": f"{job_writes.MAX_SOURCE_BYTES // MIB} MiB",
    "A scaling request": f"{job_writes.MAX_SCALING_NOTE_BYTES // KIB} KiB",
    "Messages waiting": f"{link.MAX_UNSENT_MESSAGES:,}",
    "Connections": f"at most {admission.MAX_CONNECTIONS:,}",
    "Idle connections": f"{connections.MAX_STRANGERS:,}, for {connections.STRANGER_S} s",
    "Any other idle": f"{connections.IDLE_S // 60} minutes",
    "Requests in progress": f"at most {admission.MAX_REQUESTS:,}",
    "Bodies": f"{admission.MAX_BODIES_BYTES // MIB} MiB together",
    "A queue's delay": f"{admission.MAX_DELAY_S} s",
    "Unfinished headers": f"{connections.MAX_HEAD_BYTES // KIB} KiB",
    "Time to send": f"{connections.BODY_GRACE_S} s, plus 1 s for each "
    f"{connections.SLOWEST_BODY_BYTES_PER_S // KIB} KiB",
    "Unread answers": f"{connections.MAX_UNREAD_BYTES // MIB} MiB",
    "Questions at once": f"{what_if.MOST_AT_ONCE};",
    "One question": f"{what_if.TIME_LIMIT_S // 60} minutes",
}


@pytest.mark.parametrize(("subject", "limit"), LIMITS.items(), ids=list(LIMITS))
def test_a_limit_is_the_servers(subject, limit):
    rows = table("server", "What") | table("what-if", "What")
    [(printed, *_)] = (rows[first] for first in rows if first.startswith(subject))
    assert re.search(rf"(?<![\d,]){re.escape(limit)}(?!,?\d)", printed)
