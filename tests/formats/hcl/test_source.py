import codecs

import pytest

from roost.formats.hcl.source import Source, Undecodable, decode

TEXT = 'city = "Zürich"\nnote = <<EOF\na\nEOF\n'
SAVED = {
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16-le-unmarked": TEXT.encode("utf-16-le"),
    "utf-16-be-unmarked": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
}


@pytest.mark.parametrize("how", SAVED)
def test_how_a_file_was_saved_changes_nothing(how):
    assert decode(SAVED[how]) == TEXT


def test_another_encoding_is_refused_and_not_guessed():
    with pytest.raises(Undecodable, match="save it as UTF-8") as refusal:
        decode(f"\n\n{TEXT}".encode("cp1252"))
    assert Source("a", refusal.value.before).line(refusal.value.at) == 3


def test_a_line_includes_its_end():
    source = Source("a", "a\n\nb")
    assert [source.line(at) for at in range(5)] == [1, 1, 2, 3, 3]
