import codecs

import pytest

from roost.model.text import NotText, decode, is_unicode

TEXT = 'city = "Zürich"\nnote = <<EOF\na\nEOF\n'
SAVED = {
    "plain": TEXT.encode(),
    "bom": codecs.BOM_UTF8 + TEXT.encode(),
    "two boms": 2 * codecs.BOM_UTF8 + TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "utf-16": TEXT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
    "utf-16-le-unmarked": TEXT.encode("utf-16-le"),
    "utf-16-be-unmarked": TEXT.encode("utf-16-be"),
    "utf-32": TEXT.encode("utf-32"),
    "utf-32-be-unmarked": TEXT.encode("utf-32-be"),
}


@pytest.mark.parametrize("how", SAVED)
def test_how_a_file_was_saved_changes_nothing(how):
    assert decode(SAVED[how]) == TEXT


@pytest.mark.parametrize("how", SAVED)
def test_a_bad_byte_is_refused_with_its_line(how):
    with pytest.raises(NotText, match="save it as UTF-8") as refusal:
        decode(SAVED[how] + b"\xe9")
    assert (refusal.value.before, refusal.value.line) == (TEXT, 5)


def test_a_carriage_return_within_a_line_is_kept():
    assert decode(b"a\rb\r\n") == "a\rb\n"


def test_an_argument_that_was_not_utf_8_is_not_unicode():
    assert is_unicode("caf\xe9 \N{GRINNING FACE}")
    assert not is_unicode(b"caf\xe9".decode(errors="surrogateescape"))
