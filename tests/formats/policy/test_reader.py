import json

import pytest

from roost.formats.policy import InvalidPolicy, read_policy
from roost.model.acl import NamespaceRule, Rule, Rules

HCL = """
namespace "dev-*" {
  policy       = "scale"
  capabilities = ["host-volume-register"]
  variables {
    path "shared/*" { capabilities = ["read"] }
    path "inbox" { capabilities = ["write"] }
  }
}
node_pool "gpu" { policy = "write" }
host_volume "certs" { policy = "read" }
node { policy = "write" }
"""
PATHS = {"shared/*": {"capabilities": ["read"]}, "inbox": {"capabilities": ["write"]}}
DEV = {"policy": "scale", "capabilities": ["host-volume-register"], "variables": {"path": PATHS}}
JSON = {
    "namespace": [{"dev-*": DEV}],
    "node_pool": {"gpu": [{"policy": "write"}]},
    "host_volume": {"certs": {"policy": "read"}},
    "Node": {"Policy": "write"},
}


def read(text):
    return read_policy(text if isinstance(text, bytes) else text.encode(), "p.hcl")


@pytest.mark.parametrize("text", [HCL, json.dumps(JSON), HCL.encode("utf-16")])
def test_shorthands_and_implied_capabilities_are_spelled_out(text):
    volumes = ("host-volume-create", "host-volume-read", "host-volume-register")
    paths = (Rule("shared/*", ("list", "read")), Rule("inbox", ("write",)))
    assert read(text) == Rules(
        (NamespaceRule("dev-*", (*volumes, "read-job", "read-job-scaling", "scale-job"), paths),),
        (Rule("gpu", ("delete", "read", "write")),),
        (Rule("certs", ("mount-readonly",)),),
        (Rule("node", ("read", "write")),),
    )


@pytest.mark.parametrize(
    "text",
    [
        'namespace "a" { policy = "scale" capabilities = ["read-logs"] } node { policy = "read" }',
        'namespace a { policy="scale", capabilities=["read-logs",], }, node { policy = "read" },',
        '"namespace" "a" {"policy"="scale" "capabilities"=["read-logs"]} "node" = {policy="read"}',
        'namespace\n"a"\n{\npolicy\n=\n"scale" #\ncapabilities=["read-logs"]}node{policy="read"}',
        '{"namespace":{"a":{"policy":"scale","capabilities":["read-logs"],},},'
        '"node":{"policy":"read"}}',
    ],
)
def test_the_loose_syntax_that_nomad_takes_is_read(text):
    granted = ("read-job", "read-job-scaling", "read-logs", "scale-job")
    assert read(text) == Rules(
        (NamespaceRule("a", granted, ()),), (), (), (Rule("node", ("read",)),)
    )


def test_lists_and_variables_blocks_add_up():
    text = """namespace "a" {
      policy = "" capabilities = ["read-fs"] capabilities = ["read-logs"]
      variables { path "x" { capabilities = ["list"] } }
      variables { path "y" { capabilities = ["deny"] } }
    }"""
    paths = (Rule("x", ("list",)), Rule("y", ("deny",)))
    assert read(text).namespaces == (NamespaceRule("a", ("read-fs", "read-logs"), paths),)


def test_a_path_that_can_match_nothing_is_accepted_and_named():
    (warning,) = read('namespace a { variables { path "x.y" {} } }').warnings
    assert 'the path "x.y", whose dot no variable can have, has no effect' in warning


def test_a_key_that_json_has_twice_loses_neither_rule():
    text = '{"namespace": {"a": {"policy": "deny"}}, "namespace": {"*": {"policy": "read"}}}'
    assert [rule.pattern for rule in read(text).namespaces] == ["a", "*"]


def test_what_has_no_effect_is_accepted_and_named():
    text = 'quota { policy = "read" }\nnamespace "a" {\ncapabilities = ["csi-read-volume"]\n}'
    assert read(text).warnings == (
        "line 1: the quota block has no effect in Roost",
        'line 3: the capability "csi-read-volume" has no effect in Roost',
    )


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ('\nnamespaces "a" {}', ':2: no "namespaces" in a policy; did you mean "namespace"?'),
        ('namespace "a" {\n polcy = "deny"\n}', ':2: no "polcy" in a namespace block; did you'),
        ('namespace "a" {\n capabilities = ["read-log"]\n}', ':2: no capability "read-log"'),
        ('namespace "a" { capabilities = "deny" }', ":1: capabilities is a list"),
        ('namespace "a" { capabilities = [[]] }', ":1: a capability is a word"),
        ('namespace { policy = "read" }', ":1: a namespace block needs a name"),
        ('namespace "a" "b" { policy = "read" }', ':1: no "b" in a namespace block'),
        ('namespace "a b" {}', ":1: a namespace is up to 128"),
        ('namespace "a" {\n variables {}\n}', ":2: a variables block needs a path"),
        ('namespace "a" {\nvariables {\npath "/x" {}\n}\n}', ":3: a path is up to 128"),
        ('node { policy = "list" }', ':1: no policy "list" in the node block; it takes read,'),
        ('node { policy = "read" }\nnode { policy = "deny" }', ':2: "node" is given twice'),
        ('node { policy = file("/etc/passwd") }', ":1: "),
        ('node {\n policy = "read', ":2: "),
        ('{"node":\n {"policy":\n 7}}', ":2: a policy is a word"),
        ('{"node":\n', ':2: expected a word in quotes, a list or a block for "node"'),
        ('node { policy = "read" policy = "deny" }', ':1: "policy" is given twice'),
        ('node {\n policy = "read"\n', ':3: expected the "}" that closes "node"'),
        ('namespace "\\ud800" {}', ":1: this string has an escape"),
        ("[1]", ':1: "policy" must be a block'),
        (b"\n\xff", ":2: this is not UTF-8"),
        pytest.param("[" * 60_000, "nesting passes the limit", id="deep JSON"),
        pytest.param("a {\n" * 10_000, "nesting passes the limit", id="deep HCL"),
        pytest.param("#" * 70_000, "65,536", id="large"),
    ],
)
def test_a_mistake_is_refused_with_its_line(text, error):
    with pytest.raises(InvalidPolicy, match=r"^p\.hcl") as raised:
        read(text)
    assert error in str(raised.value)
