"""The reference's tables on jobs and stacks have the names and the numbers that the code has.

Those of Compose keys, job and container settings, and functions are checked beside their code.
"""

import re
from pathlib import Path

import pytest

from roost.api.requests import MAX_BODY_BYTES
from roost.cli.daemon import node_flags
from roost.core import children, failures, retention
from roost.core.network.joining import DYNAMIC_INGRESS_PORTS
from roost.core.stacks.revisions import REVISIONS_PER_STACK
from roost.formats.compose import documents, report, yaml
from roost.formats.compose.translate import files, placeholders
from roost.formats.hcl import limits as hcl
from roost.formats.nomad.validate import placement
from roost.formats.templates import context, functions, parser, values
from roost.model import content, network
from roost.model.allowances import PUBLIC_PATHS
from roost.model.container.capabilities import EXEC_CAPABILITIES
from roost.model.limits import MAX_PROBLEMS
from roost.model.record import HOUR, MINUTE
from roost.node.artifacts import archives, budget, source, web
from roost.node.network.plan import wireguard_subnet
from roost.node.templates import renderer

REFERENCE = Path(__file__).parents[2] / "docs/reference"
UNITS = {"Mi": 2**20, "Gi": 2**30, "minutes": MINUTE, "hours": HOUR}
ARTIFACT = budget.Limits()


def section(page, heading):
    text = (REFERENCE / f"{page}.md").read_text()
    return re.split(r"^#+ ", re.split(rf"^#+ {heading}\n", text, flags=re.M)[1], flags=re.M)[0]


def column(page, heading, index, table=0):
    rows = re.findall(r"(?:^\|.*\n)+", section(page, heading), re.M)[table].splitlines()[2:]
    return [row.split("|")[index + 1].strip() for row in rows]


def names(cells):
    return {name for cell in cells for name in re.findall("`(.*?)`", cell)}


def numbers(cell):
    found = re.findall(rf"(\d[\d,]*)(?: ({'|'.join(UNITS)}))?", cell)
    return [int(digits.replace(",", "")) * UNITS.get(unit, 1) for digits, unit in found]


LIMITS = {
    ("job-file", "Limits"): [
        *([hcl.MAX_FILE_BYTES], [hcl.MAX_TOKENS], [hcl.MAX_NAME_LENGTH], [hcl.MAX_NESTING]),
        [hcl.MAX_VALUE_SIZE, hcl.CHARACTERS_PER_ELEMENT],
        [hcl.MAX_STRING_LENGTH],
        [1, hcl.MAX_DIGITS, 1, hcl.MAX_DIGITS],  # From 1e-N to 1eN.
        *([hcl.MAX_RANGE], [hcl.MAX_STEPS], [MAX_PROBLEMS]),
    ],
    ("compose-file", "Limits"): [
        *([report.MAX_FILE_BYTES], [report.MAX_FILES], [yaml.MAX_DEPTH]),
        *([documents._LONGEST_CHAIN], [report.MAX_VALUES, report.MAX_CHARACTERS]),
    ],
    ("stacks", "Limits"): [
        *([files.MAX_FILE_BYTES], [MAX_BODY_BYTES], [content.MAX_TREE_BYTES]),
        *([content.MAX_TREE_ENTRIES], [content.MAX_STORED_BYTES], [REVISIONS_PER_STACK]),
    ],
    ("templates", "Limits"): [
        *([context._MOST_STEPS], [values.MOST_BYTES]),
        *([parser._MOST_NESTING], [renderer._MOST_QUERIES]),
    ],
    ("drivers", "Limits of an artifact"): [
        *([ARTIFACT.download_bytes], [ARTIFACT.unpacked_bytes], [ARTIFACT.entries]),
        *([ARTIFACT.time_ns], [web._MAX_REDIRECTS]),
    ],
    ("scheduling", "What is kept"): [
        [],
        [
            retention.PAST_ALLOCATION_AGE_NS,
            retention.PAST_ALLOCATIONS_PER_SLOT,
            retention.PAST_ALLOCATIONS_PER_JOB,
        ],
        [retention.EVALUATION_AGE_NS, retention.EVALUATIONS_PER_JOB],
        [retention.VERSIONS_PER_JOB],
        [retention.DEAD_JOB_AGE_NS, children.DEAD_RUNS_KEPT],
        [retention.DOWN_NODE_AGE_NS],
        [failures.WINDOW_NS, failures.KEPT],
        [],
    ],
}


@pytest.mark.parametrize(("page", "heading"), LIMITS)
def test_each_limit_is_the_codes(page, heading):
    assert [numbers(cell) for cell in column(page, heading, 1)] == LIMITS[page, heading]


def test_every_operator_of_a_constraint_is_listed():
    listed = names(column("scheduling", "Which nodes can take an allocation", 0))
    assert listed == {*placement._MATCHES, *placement._PRESENCE, *placement.DISTINCT}


def test_every_refused_template_function_is_listed():
    assert names(column("templates", "Refused", 0)) == set(functions._REFUSED)


def test_every_placeholder_is_listed():
    field = r"\.(?:Service|Node|Task)(?:\.\w+)+"
    listed = re.findall(field, " ".join(column("compose", "Placeholders", 0)))
    assert set(listed) == set(re.findall(field, Path(placeholders.__file__).read_text()))


def test_the_capabilities_of_root_under_exec_are_listed():
    assert names(column("drivers", "Users and capabilities", 1)[:1]) == set(EXEC_CAPABILITIES)


def test_all_that_an_operator_can_allow_is_listed():
    flags = {name.split()[0] for name in names(column("containers", "What the operator allows", 0))}
    assert flags == set(re.findall(r'"(--allow-[\w-]+)"', Path(node_flags.__file__).read_text()))
    paths = re.findall("`(/.*?)`", section("containers", "What the operator allows"))
    assert tuple(paths) == PUBLIC_PATHS


def test_every_option_and_format_of_an_artifact_is_listed():
    assert [names([cell]) for cell in column("drivers", "Sources", 1)] == [
        set(source._OPTIONS[kind]) for kind in ("http", "git")
    ]
    options, meanings = (column("drivers", "Sources", index, table=1) for index in (0, 1))
    assert names([meanings[options.index("`archive`")]]) == {*archives._FORMATS, "false"}


def test_the_ranges_of_addresses_and_ports_are_the_codes():
    assert column("networking", "Addresses", 0)[1:] == [
        *(network.AUTOMATIC_SUBNETS, network.INGRESS_SUBNET),
        *(network.DEFAULT_CLUSTER_RANGE, network.BRIDGE_SUBNET),
        wireguard_subnet(
            network.split_cluster_range(network.DEFAULT_CLUSTER_RANGE)[network.NODE_POOL]
        ),
    ]
    ports = DYNAMIC_INGRESS_PORTS
    assert f"ingress port from {ports[0]} to {ports[-1]}" in section("networking", "Ports")
