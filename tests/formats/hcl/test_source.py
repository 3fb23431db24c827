import pytest

from roost.formats.hcl.source import Source, Undecodable, decode

TEXT = 'city = "Zürich"\nnote = <<EOF\na\nEOF\n'


def test_another_encoding_is_refused_and_not_guessed():
    with pytest.raises(Undecodable, match="save it as UTF-8") as refusal:
        decode(f"\n\n{TEXT}".encode("cp1252"))
    assert Source("a", refusal.value.before).line(refusal.value.at) == 3


def test_a_line_includes_its_end():
    source = Source("a", "a\n\nb")
    assert [source.line(at) for at in range(5)] == [1, 1, 2, 3, 3]
