import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.api.filters import compile_filter
from roost.model.commands import Refused

VIEW = {
    "Name": "web-1",
    "Priority": 70,
    "Stop": False,
    "Periodic": None,
    "Tags": ("a", "b=c"),
    "Meta": {"team": "ops", "os.name": "linux"},
    "Groups": [{"Count": 0}, {"Count": 2}],
}


@pytest.mark.parametrize(
    "expression",
    [
        'Name == "web-1" and Priority != 7 and Stop == false',
        "Name == web-1",
        '"b=c" in Tags and Tags not contains "b" and team in Meta and Name contains "eb"',
        r'Name matches `^web-\d$` and Name not matches "^db"',
        "Periodic is nil and Meta is not nil and Tags is not empty",
        'Meta.team == ops and Meta["os.name"] == linux and "/Meta/team" == ops',
        "Meta.none != x and Meta.none is empty and Periodic.Spec is nil",
        "Groups.1.Count == 2 and Groups.5 is nil",
        "Stop == false or Stop == true and Priority == 1",
        "not (Stop == true or Priority == 1)",
        "any Groups as g { g.Count == 2 } and not all Groups as g { g.Count == 2 }",
        "any Meta as k, v { k == team and v == ops }",
    ],
)
def test_an_expression_holds_and_its_negation_does_not(expression):
    assert compile_filter(expression)(VIEW)
    assert not compile_filter(f"not ({expression})")(VIEW)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("Nmae == x", 'no field "Nmae"; did you mean "Name"'),
        ("Name = x", 'column 6, and has "="'),
        ("(Name == x", r'needs "\)"'),
        ("Priority == high", "is a number"),
        ("Tags == a", 'use "contains"'),
        ('Name matches "("', "not a regular expression"),
        ("(" * 100, "levels of nesting"),
        ("x" * 5000, "4,096 characters"),
        ("any Tags as t {" * 20 + "t == z" + "}" * 20, "limit on work"),
    ],
)
def test_a_wrong_expression_is_refused_with_its_cause(expression, message):
    with pytest.raises(Refused, match=message):
        compile_filter(expression)(VIEW)


OPERANDS = st.sampled_from([*VIEW, "Groups.0", "Name.x", "1.5", "-1", '""', '"/"', '"\\q"', "`"])
OPERATORS = st.sampled_from(["==", "!=", "in", "not contains", "matches", "is empty or", "[", "."])


@settings(derandomize=True, max_examples=300, deadline=None)
@given(OPERANDS, OPERATORS, OPERANDS)
def test_any_comparison_gives_a_verdict_or_a_refusal(left, operator, right):
    try:
        assert compile_filter(f"{left} {operator} {right}")(VIEW) in (True, False)
    except Refused as refusal:
        assert "the filter" in str(refusal)
