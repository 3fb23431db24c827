"""The form of a join token."""

import pytest

from roost.model.credentials import JoinToken, parse_join_token, pin_of

TOKEN = JoinToken(pin_of(b"an authority"), "5" * 32)


@pytest.mark.parametrize("token", [TOKEN, TOKEN._replace(pin="")])
def test_a_token_reads_back(token):
    assert parse_join_token(f"{token}\n") == token


@pytest.mark.parametrize("text", [str(TOKEN)[:-1], str(TOKEN)[1:], f"roost-join--{TOKEN.secret}"])
def test_a_damaged_token_is_refused_without_being_shown(text):
    with pytest.raises(ValueError, match="not a whole join token") as refusal:
        parse_join_token(text)
    assert "555" not in str(refusal.value)
