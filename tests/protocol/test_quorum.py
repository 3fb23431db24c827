import pytest

from roost.protocol.quorum import Voter, objection_to_recovering, objection_to_removing, summary


def voters(letters):
    """A capital is up."""
    return [Voter(each.lower(), each.isupper()) for each in letters]


@pytest.mark.parametrize(
    ("servers", "words"),
    [
        ("A", "One server survives no loss"),
        ("AB", "Two servers survive no loss"),
        ("ABC", "survive the loss of 1."),
        ("ABCD", "survive the loss of 1."),
        ("ABCDE", "survive the loss of 2."),
        ("ABc", "survives no further loss. Start c, or run `roost server remove c`"),
        ("ABCd", "survives no further loss"),
        ("ABCDe", "survives the loss of 1 more"),
        ("Ab", "no quorum"),
        ("Abc", "no quorum. Start b and c"),
    ],
)
def test_the_summary_says_what_the_servers_survive(servers, words):
    assert words in summary(voters(servers))


@pytest.mark.parametrize(
    ("servers", "removable"),
    [("A", ""), ("AB", "ab"), ("ABC", "abc"), ("ABc", "c"), ("ABCd", "abcd"), ("ABCde", "de")],
)
def test_a_server_is_removed_only_if_the_rest_have_a_quorum(servers, removable):
    names = servers.lower()
    assert [n for n in names if not objection_to_removing(voters(servers), n)] == list(removable)


@pytest.mark.parametrize(
    ("servers", "is_refused"),
    [("A", False), ("Ab", False), ("AB", True), ("Abc", False), ("ABc", True), ("ABcd", False)],
)
def test_servers_that_are_a_quorum_are_not_recovered(servers, is_refused):
    assert bool(objection_to_recovering(voters(servers))) == is_refused
