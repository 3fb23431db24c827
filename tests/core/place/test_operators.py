import pytest

from roost.core.place.operators import holds

CASES = [
    ("a", "=", "a", True),
    (None, "=", None, False),
    (None, "!=", "a", True),
    ("a", "not", "a", False),
    ("9", "<", "10", True),
    ("9.5", ">=", "10", False),
    ("9x", "<", "10x", False),
    (None, "<", "1", False),
    ("", "is_set", "", True),
    (None, "is_not_set", "", True),
    ("web-12", "regexp", r"b-\d+$", True),
    ("web", "regexp", "(", False),
    ("a" * 5000, "regexp", "(a*)*b", False),
    ("a, b,c", "set_contains", "c,a", True),
    ("a,b", "set_contains_all", "a,z", False),
    ("a,b", "set_contains_any", "a,z", True),
    ("5.15.0", "version", ">= 5.10", True),
    ("5.4", "version", ">= 5.10", False),
    ("1.2", "version", "= 1.2.0", True),
    ("v1.4.2", "version", ">= 1.2, < 2", True),
    ("1.9.0", "version", "~> 1.2", True),
    ("1.3.0", "version", "~> 1.2.3", False),
    ("1.3.0-beta1", "version", ">= 0.6.1", False),
    ("1.3.0-beta2", "version", ">= 1.3.0-beta1", True),
    ("1.3.0-beta1", "semver", ">= 0.6.1", True),
    ("1.3.0-rc.10", "semver", "> 1.3.0-rc.9, < 1.3.0", True),
    ("1.3.0+build", "semver", "1.3.0", True),
    ("latest", "version", ">= 1", False),
]


@pytest.mark.parametrize(
    ("left", "operator", "right", "expected"), CASES, ids=lambda v: str(v)[:20]
)
def test_an_operator(left, operator, right, expected):
    assert holds(operator, left, right) is expected
