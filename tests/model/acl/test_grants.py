from fnmatch import fnmatchcase

from hypothesis import given, settings
from hypothesis import strategies as st

from roost.formats.policy import read_policy
from roost.model.acl import NOTHING, Grants, fits


def grants(*policies):
    return Grants(read_policy(text.encode(), "") for text in policies)


def namespace(pattern, policy):
    return f'namespace "{pattern}" {{ policy = "{policy}" }}\n'


def path(space, pattern, capability):
    rule = f'path "{pattern}" {{ capabilities = ["{capability}"] }}'
    return f'namespace "{space}" {{\nvariables {{\n{rule}\n}}\n}}\n'


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab*", max_size=6), st.text("ab", max_size=6))
def test_a_star_stands_for_any_run_of_characters(pattern, name):
    assert fits(pattern, name) == fnmatchcase(name, pattern)


def test_nothing_is_allowed_without_a_rule():
    assert not NOTHING.namespace("default")
    assert not NOTHING.some_namespace()
    assert not NOTHING.area("node", "read")
    assert not NOTHING.host_volume("data", read_only=True)


def test_only_the_closest_pattern_counts():
    held = grants(namespace("*", "write"), namespace("pro*", "deny"), namespace("prod-*", "read"))
    assert held.namespace("dev", "submit-job")
    assert not held.namespace("project")
    assert held.namespace("prod-web", "read-job")
    assert not held.namespace("prod-web", "submit-job")


def test_of_patterns_that_are_as_close_the_first_counts():
    allow, deny = namespace("de*", "read"), namespace("*lt", "deny")
    assert grants(allow + deny).namespace("default")
    assert not grants(deny + allow).namespace("default")


def test_rules_with_one_pattern_add_up_unless_one_denies():
    both = (namespace("a", "read"), namespace("a", "scale"))
    assert all(grants(*both).namespace("a", each) for each in ("list-jobs", "scale-job"))
    assert not grants(namespace("a", "deny"), *both).some_namespace()
    assert not grants('node { policy = "write" }', 'node { policy = "deny" }').area("node", "read")


def test_variables_go_by_their_own_rules_alone():
    assert not grants(namespace("a", "write")).variable("a", "x", "read")
    held = grants(path("*", "*", "read"), path("a", "secret/*", "deny"), namespace("a", "deny"))
    assert held.variable("a", "x", "list")
    assert not held.variable("a", "x", "write")
    assert held.variable("b", "secret/x", "read")
    assert not held.variable("a", "secret/x", "read")
    assert held.denies_variable("a", "secret/x")


def test_a_volume_that_may_be_written_may_be_read():
    held = grants('host_volume "a" { policy = "write" }\nhost_volume "*" { policy = "read" }')
    assert held.host_volume("a", read_only=True)
    assert held.host_volume("a", read_only=False)
    assert not held.host_volume("b", read_only=False)
