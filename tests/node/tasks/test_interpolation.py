import pytest

from roost.node.tasks.interpolation import Scope, UnknownReference
from tests.node.samples import NODE

SCOPE = Scope(NODE, {"NAME": "value", "x.y": "dotted", "AGAIN": "${NAME}", "N": "2"})


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("${node.unique.name} ${attr.kernel.name} ${meta.rack}", "n1 linux r1"),
        ('${ NAME } ${env["x.y"]} ${meta["rack"]}', "value dotted r1"),
        ("$NAME $$ $${NAME:-a} ${", "$NAME $$ ${NAME:-a} ${"),
        ("${AGAIN}", "${NAME}"),
        ('${node.attr.kernel.name} ${node.meta["rack"]}', "linux r1"),
        ('${upper(meta.rack)} ${N + 1} ${env["x.y"] == NAME ? "a" : "b"}', "R1 3 b"),
    ],
)
def test_config_is_filled_in_at_any_depth(text, filled):
    assert SCOPE.fill_config({"a": [text, 1]}) == {"a": [filled, 1]}


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("${meta.rak}", 'did you mean "meta.rack"'),
        ("${X:-a}", "shell"),
        ("${1}", "shell"),
        ("${upper(X)}", "names no variable"),
        ("${NAME + 1}", "number"),
        ("${file(NAME)}", "file..: "),
    ],
)
def test_an_unknown_reference_is_an_error_in_config_and_stays_elsewhere(text, advice):
    with pytest.raises(UnknownReference, match=advice):
        SCOPE.fill_config(text)
    assert SCOPE.fill_known(text) == text


def test_a_reference_of_any_depth_fails_only_its_task():
    name = ".".join("a" * 2000)
    with pytest.raises(UnknownReference, match="nesting"):
        Scope(NODE, {name: "1"}).fill_config(f"${{{name} + 1}}")
