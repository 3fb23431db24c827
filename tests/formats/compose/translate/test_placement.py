import pytest
from msgspec.structs import replace

from roost.core.place.operators import holds
from roost.model.job import Constraint
from tests.node.samples import NODE


def admits(compose, expression, node):
    [rule] = compose.group(f"deploy: {{placement: {{constraints: ['{expression}']}}}}").constraints
    return holds(rule.operator, node.lookup(rule.attribute[2:-1]), rule.value)


@pytest.mark.parametrize(
    ("keys", "kind", "count"),
    [
        ("scale: 2", "service", 2),
        ("deploy: {replicas: 0}", "service", 0),
        ("deploy: {mode: global}", "system", 1),
        ("deploy: {mode: replicated-job, replicas: 3}", "batch", 3),
        ("deploy: {mode: global-job}", "sysbatch", 1),
    ],
)
def test_a_mode_is_a_type_of_job(compose, keys, kind, count):
    stack = compose.web(keys)
    assert (stack.errors, stack.warnings) == ((), ())
    assert (stack.jobs[0].type, stack.jobs[0].groups[0].count) == (kind, count)


@pytest.mark.parametrize(
    ("expression", "admitted"),
    [
        ("node.labels.rack == r1", True),
        ("node.labels.rack!=r1", False),
        ("node.labels.zone != east", True),
        ("engine.labels.zone == east", False),
        ("node.hostname==n1", True),
        (f"node.id != {NODE.id}", False),
        ("Node.Platform.OS == Linux", True),
        ("node.platform.arch == x86_64", True),
        ("node.platform.arch == amd64", True),
        ("node.platform.arch == aarch64", False),
    ],
)
def test_swarms_constraints_choose_nodes(compose, expression, admitted):
    attributes = NODE.attributes | {"kernel.arch": "x86_64", "cpu.arch": "amd64"}
    assert admits(compose, expression, replace(NODE, attributes=attributes)) == admitted


@pytest.mark.parametrize(
    ("expression", "role"),
    [("== manager", "manager"), ("!= manager", "worker"), ("== worker", "worker")],
)
def test_a_node_has_both_roles_until_its_meta_names_one(compose, expression, role):
    nodes = {each: replace(NODE, meta={"role": each}) for each in ("manager", "worker")}
    nodes["unsaid"] = NODE
    found = {
        name for name, node in nodes.items() if admits(compose, f"node.role {expression}", node)
    }
    assert found == {role, "unsaid"}


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        ("node.role = manager", "with == or !="),
        ("node.role == boss", '"manager" or "worker"'),
        ("node.hostnme == a", 'did you mean "node.hostname"'),
        ("node.labels.a == $${meta.b}", "it must be like"),
        ("node.ip == 10.0.0.0/8", "whole addresses"),
    ],
)
def test_a_bad_constraint_is_an_error(compose, expression, complaint):
    error = compose.error(f"deploy: {{placement: {{constraints: ['{expression}']}}}}")
    assert error.startswith("services.web.deploy.placement.constraints[0]: ")
    assert complaint in error


def test_replicas_on_a_node_can_be_limited(compose):
    [one], [two] = (
        compose.group(f"deploy: {{placement: {{max_replicas_per_node: {most}}}}}").constraints
        for most in (1, 2)
    )
    assert one.operator == "distinct_hosts"
    assert two == Constraint(attribute="${node.unique.id}", operator="distinct_property", value="2")


def test_earlier_preferences_count_for_more(compose):
    preferences = "[{spread: node.labels.zone}, {spread: node.labels.rack}]"
    spreads = compose.group(f"deploy: {{placement: {{preferences: {preferences}}}}}").spreads
    assert [(s.attribute, s.weight) for s in spreads] == [
        ("${meta.zone}", 100),
        ("${meta.rack}", 50),
    ]
