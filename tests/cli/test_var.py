import pytest


def test_values_come_from_arguments_files_and_stdin_and_return_as_they_were(roost):
    (roost.home / "key").write_bytes(b"one\r\n\x1b[2Jtwo\n")
    roost("var", "put", "app/db", "a=x=y", "b=@key", "c=-", "d=@@home", stdin="piped\n")
    items = {"a": "x=y", "b": "one\r\n\x1b[2Jtwo\n", "c": "piped\n", "d": "@home"}
    assert roost.json("var", "get", "app/db")["Items"] == items
    assert roost("var", "get", "--item", "a", "app/db").out == "x=y"
    assert "\x1b[2J" not in roost.on_screen("var", "get", "--item", "b", "app/db")[1]
    listed = roost("var", "list", "app/").out
    assert "app/db" in listed
    assert "x=y" not in listed


def test_a_stale_index_changes_nothing(roost):
    roost("var", "put", "--check-index", 0, "flag", "on=yes")
    assert "exists already" in roost("var", "put", "-check-index=0", "flag", "on=no", exits=1).err
    index = roost.json("var", "get", "flag")["ModifyIndex"]
    assert "not at index" in roost("var", "purge", "--check-index", index + 1, "flag", exits=1).err
    assert "yes" in roost("var", "get", "flag").out
    roost("var", "purge", "--check-index", index, "flag")
    assert 'has no variable "flag"' in roost("var", "purge", "flag", exits=1).err


@pytest.mark.parametrize(
    ("items", "cause"),
    [
        ("a=- b=-", "only one item"),
        ("a=1 a=2", "given twice"),
        ("a=@nowhere", "cannot read nowhere"),
        ("a=@binary", "not UTF-8"),
    ],
)
def test_a_bad_item_is_named(terminal, items, cause):
    (terminal.home / "binary").write_bytes(b"\xff")
    assert cause in terminal("var", "put", "p", *items.split(), exits=1).err
