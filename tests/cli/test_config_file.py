import click
import pytest

from roost.cli.root import roost
from tests.cli.terminal import REPOSITORY


def settings(command, file, *flags):
    context = roost.get_command(None, command).make_context(
        command, ["--config", str(file), *flags]
    )
    return context.params | context.meta


@pytest.fixture
def file(tmp_path):
    return tmp_path / "roost.toml"


def test_a_flag_wins_and_the_file_gives_the_rest(file):
    file.write_text('data-dir = "/d"\nbind = "10.0.0.1:1"\nno-tls = true\nlog-level = "debug"\n')
    read = settings("server", file, "--bind", "10.0.0.2:2")
    assert (read["bind"], read["no_tls"], read["log_level"]) == (("10.0.0.2", 2), True, "debug")


def test_relative_paths_start_at_the_file(file):
    (file.parent / "certs").mkdir()
    file.write_text('data-dir = "state"\nhost-volume = { certs = "certs:ro" }\n')
    read = settings("node", file)
    assert read["data_dir"] == file.parent / "state"
    volume = read["host_volumes"]["certs"]
    assert (volume.path, volume.read_only) == (str(file.parent / "certs"), True)


@pytest.mark.parametrize(
    "text",
    ['meta = "rack=7"', 'meta = ["rack=7"]', '\ufeff[meta]\r\nrack = "7"\r\n', "meta.rack = 7"],
)
def test_a_repeated_flag_is_one_value_a_list_or_a_table(file, text):
    file.write_bytes(text.encode())
    assert settings("node", file)["meta"] == (("rack", "7"),)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (b'# x\n\ndata_dir = "d"', ':3: no setting "data_dir"; did you mean "data-dir"?'),
        (b'name = """\ncpu = 1\n"""\ncpu = "lots"', ':4: cpu is wrong: "lots" is not a whole'),
        (b'cpu = 1\nmeta = [\n"a=b",\n"c",\n]', ':2: meta is wrong: "c" is not of the form'),
        (b"[meta]\nversion = 1.10", ':1: meta is wrong: "version" must be one text in quotes'),
        (b'enable-raw-exec = "no"', ":1: enable-raw-exec is wrong: it must be true or false"),
        (b'log-format = "jsno"', 'is not one of text, json; did you mean "json"?'),
        (b'data-dir = ""', ":1: data-dir is wrong: the path is empty"),
        (b'[client]\nname = "a"', "settings stand at the top, in no section"),
        (b'config = "other.toml"', ':1: no setting "config"'),
        (b"cpu = 1\ncpu = 2\n", " is not TOML: Cannot overwrite a value (at line 2"),
        (
            "cpu = 1\nmemory =\xa01".encode(),
            "(at line 2, column 9); that is U+00A0, no-break space",
        ),
        ("name = \u201ca\u201d".encode(), "that is U+201C, left double quotation mark"),
        (b'cpu = 1\nname = "\xe9"', ":2: this is not UTF-8"),
    ],
)
def test_a_mistake_is_named_with_its_place(file, capsys, text, error):
    file.write_bytes(text)
    with pytest.raises(click.exceptions.Exit):
        settings("node", file)
    said = capsys.readouterr().err
    assert str(file) in said
    assert error in said


@pytest.mark.parametrize("command", ["server", "node"])
def test_the_packaged_examples_are_valid(command):
    read = settings(command, REPOSITORY / "packaging" / f"{command}.toml")
    assert str(read["data_dir"]) == f"/var/lib/roost/{command}"
