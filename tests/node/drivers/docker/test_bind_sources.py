import pytest

from roost.model.container.mounts import Mount
from roost.node.drivers.docker.bind_sources import check_source
from roost.node.drivers.driver import CannotStart


def complaint(source, expected="", read_only=False, is_first_start=True):
    try:
        check_source(Mount("host", "/x", str(source), read_only), expected, "n1", is_first_start)
    except CannotStart as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("init", {"expected": "file"}, "has no file"),
        ("init.sql", {}, "has no file"),
        ("html", {"expected": "folder"}, "has no folder"),
        ("certs", {"read_only": True}, "has no file or folder"),
    ],
)
def test_what_is_missing_is_named_with_its_node_and_a_remedy(tmp_path, name, given, words):
    said = complaint(tmp_path / name, **given)
    assert said.startswith(f'The node "n1" {words} "{tmp_path / name}" to mount at "/x". ')
    assert said.endswith("and deploy again")


@pytest.mark.parametrize(
    ("name", "given"),
    [("data", {}), ("conf.d", {}), ("logs", {"expected": "new", "read_only": True})],
)
def test_a_folder_for_new_data_may_be_missing(tmp_path, name, given):
    assert complaint(tmp_path / name, **given) == ""


@pytest.mark.parametrize(
    ("name", "expected", "words"),
    [
        ("init", "file", "A folder is in its place"),
        ("init.sql", "", "A folder is in its place"),
        ("html", "folder", "has nothing in"),
    ],
)
def test_an_empty_folder_is_refused_but_not_at_a_restart(tmp_path, name, expected, words):
    (tmp_path / name).mkdir()
    assert words in complaint(tmp_path / name, expected)
    assert complaint(tmp_path / name, expected, is_first_start=False) == ""
