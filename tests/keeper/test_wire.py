import pytest

from roost.keeper import wire


def test_text_of_any_kind_stays_on_one_line():
    status = wire.Status("r", "failed", error="a\nb \udcff é")
    assert wire.encode(status).count(b"\n") == 1
    assert wire.decode(wire.encode(status)) == status


def test_a_field_of_a_later_release_is_ignored():
    assert wire.decode(b'{"type": "Release", "run": "r", "new": 1}') == wire.Release("r")


@pytest.mark.parametrize("line", [b"", b"[]", b'{"type": "Other"}', b'{"type": "Stop"}', b"\xff"])
def test_anything_else_is_a_value_error(line):
    with pytest.raises(ValueError):
        wire.decode(line)
