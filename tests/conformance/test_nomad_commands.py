"""The table of `nomad` commands in docs/reference/nomad.md is true."""

import re
import subprocess
from pathlib import Path

import pytest

from roost.api.app import routes
from tests.conformance.cluster import NOMAD
from tests.conformance.everyday import HTTP_PORT, service, start
from tests.conformance.jobs import block, deployment, job, runs, update

PAGE = (Path(__file__).parents[2] / "docs" / "reference" / "nomad.md").read_text()
ROWS = re.findall(r"^\| (`.*`) \| (yes|partly|no|local) \| (?:`(\w+) (\S+)` )?\|", PAGE, re.M)
SUPPORT = {name: row[1] for row in ROWS for name in re.findall("`(.*?)`", row[0])}

# Those that no other test runs, in an order that works. Capitals stand for ids.
USES = (
    *("agent-info", "server members", "operator metrics", "operator api /v1/jobs"),
    *("operator scheduler get-config", "system reconcile summaries", "status web"),
    *("namespace inspect default", "namespace status default", "node pool info default"),
    *("node meta read -node-id NODE", "eval list", "eval status EVAL", "deployment list"),
    *("job allocs web", "job deployments web", "job scaling-events web", "service list"),
    *("job action -job web -group g -task main greet", "job restart -yes web"),
    *("stop web", "start -detach web", "ui -show-url web"),
)


def commands_under(*words):
    """The commands that `nomad` lists, going only as deep as the table does."""
    if " ".join(words) in SUPPORT:
        return {" ".join(words)}
    done = subprocess.run([NOMAD, *words, "-h"], capture_output=True, text=True, timeout=30)
    _, *listing = re.split("(?:Subcommands|Common commands):\n", done.stdout + done.stderr)
    names = re.findall(r"^    ([a-z-]+)  ", "".join(listing), re.M)
    return {each for name in names for each in commands_under(*words, name)} or {" ".join(words)}


@pytest.mark.needs_nomad
def test_it_has_exactly_the_commands_of_nomad():
    assert commands_under() == set(SUPPORT)


def test_a_command_is_supported_exactly_if_its_route_is_served():
    served = {(route.method, route.path.replace(":.+", "")) for route in routes()}
    for names, support, method, path in ROWS:
        assert ((method, f"/v1{path}") in served) == (support in ("yes", "partly")), names


@pytest.mark.needs_nomad
def test_the_less_common_commands_work(one_node):
    greet = block('action "greet"', command="/bin/sh", args=["-c", "echo hello"])
    allocation = start(one_node, "web", job("web", HTTP_PORT, service("web"), update(), task=greet))
    deployment(one_node, "web", 0)
    ids = {"NODE": allocation["NodeID"], "EVAL": allocation["EvalID"]}
    for use in USES:
        one_node.nomad(*(ids.get(word, word) for word in use.split()))
    assert runs(one_node, "web", 1)[0]["ID"] != allocation["ID"]
