import pytest

LATIN_1 = b"caf\xe9".decode(errors="surrogateescape")


@pytest.mark.parametrize(
    "words",
    [("job", "stop", LATIN_1), ("var", "purge", LATIN_1), ("var", "list", "--namespace", LATIN_1)],
    ids=ascii,
)
def test_a_name_that_is_not_utf_8_is_refused_and_not_taken_for_another(roost, words):
    assert r'"caf\udce9" is not UTF-8 text' in roost(*words, exits=1).err
