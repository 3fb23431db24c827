import os
import socket

import pytest

from roost.formats.compose.packing import pack
from roost.formats.compose.translate import Secrets, translate
from roost.formats.compose.translate.project_binds import ProjectBinds, Standing
from roost.model.binds import Bind, binds_of, mounts_of
from roost.model.container.needs import needs_of_task
from roost.model.content import MAX_TREE_BYTES


def write(compose, *names, text="text"):
    for file in map(compose.folder.joinpath, names):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


def deployed(compose, binds, **standings):
    project = compose.project(f"services: {{web: {{image: app, volumes: {binds}}}}}")
    return translate(project, Secrets(b"key"), ProjectBinds(project, b"key", standings))


def mounts(compose, binds, **standings):
    stack = deployed(compose, binds, **standings)
    assert stack.errors == ()
    return {each.target: each for each in mounts_of(stack.jobs[0].groups[0])}


@pytest.mark.parametrize(
    ("bind", "ties"),
    [
        ("./app.conf:/x:ro", []),
        ("./html:/x:ro", []),
        ("./app.conf:/x", [Bind("project:shop/app.conf", True)]),
        ("./acme.json:/x", [Bind("project:shop/acme.json", True)]),
        ("./html:/x", [Bind("project:shop/html", True)]),
        ("./new:/x", [Bind("project:shop/new", True)]),
    ],
)
def test_what_may_be_data_ties_its_replica_and_nothing_needs_a_flag(compose, bind, ties):
    write(compose, "app.conf", "acme.json", "html/index")
    stack = compose.web(f"volumes: ['{bind}', '/etc/localtime:/etc/localtime:ro']")
    group = stack.jobs[0].groups[0]
    assert [each.kind for each in mounts_of(group) if each.target == "/x"] == ["project"]
    assert (binds_of(group), needs_of_task(group.tasks[0]), stack.warnings) == (ties, [], ())


def test_a_writable_bind_of_the_time_zone_still_needs_a_flag(compose):
    [need] = needs_of_task(compose.task("volumes: ['/etc/localtime:/etc/localtime']"))
    assert need.flag == "--allow-host-path /etc/localtime"


def test_a_version_follows_content_and_modes_but_not_times_or_the_checkout(compose):
    def digest():
        return mounts(compose, ["./html:/x:ro"])["/x"].content

    write(compose, "html/index", "elsewhere/html/index")
    first = digest()
    compose.folder /= "elsewhere"
    os.utime(compose.folder / "html/index", (1, 1))
    assert digest() == first
    (compose.folder / "html/index").chmod(0o755)
    second = digest()
    write(compose, "html/index", text="edit")
    assert len({first, second, digest()}) == 3


def test_binds_that_lie_in_one_another_show_the_same_data(compose):
    write(compose, "app/main", "app/settings", "site/index", "site/uploads/old")
    binds = ["./app:/a", "./app/logs:/l:ro", "./app/settings:/s:ro", "./site:/w:ro"]
    found = mounts(compose, [*binds, "./site/uploads:/u"])
    assert {target: (m.source, m.subpath, m.is_kept) for target, m in found.items()} == {
        "/a": ("shop/app", "", True),
        "/l": ("shop/app", "logs", True),
        "/s": ("shop/app/settings", "", False),
        "/u": ("shop/site/uploads", "", True),
        "/w": ("shop/site", "", False),
        "/w/uploads": ("shop/site/uploads", "", True),
    }
    assert found["/w/uploads"].read_only


def test_a_folder_that_a_node_has_is_neither_read_nor_sent(compose):
    write(compose, "data/row")
    os.mkfifo(compose.folder / "data/pipe")
    found = mounts(compose, ["./data:/d", "./data/wal:/w:ro"], data=Standing("/old/data"))
    assert [(m.kind, m.source) for m in found.values()] == [
        ("host", "/old/data"),
        ("host", "/old/data/wal"),
    ]


@pytest.mark.parametrize("bind", ["./data:/d", "./data:/d:ro"])
def test_written_data_keeps_its_seed_whatever_the_project_has_now(compose, bind):
    write(compose, "data/row")
    os.mkfifo(compose.folder / "data/pipe")
    mount = mounts(compose, [bind], data=Standing("", "a" * 64, ("n1",), False, True))["/d"]
    assert (mount.is_kept, mount.content) == (True, "a" * 64)


@pytest.mark.parametrize("written_on", [(), ("n1",)])
@pytest.mark.parametrize("is_kept", [True, False])
def test_the_records_decide_what_a_read_only_bind_shows(compose, is_kept, written_on):
    write(compose, "data/row")
    standing = Standing(written_on=written_on, is_kept=is_kept)
    assert mounts(compose, ["./data:/d:ro"], data=standing)["/d"].is_kept == is_kept


def test_new_data_is_not_begun_while_a_node_that_may_have_it_is_silent(compose):
    [error] = deployed(compose, ["./data:/d"], data=Standing(silent_nodes=("n1",))).errors
    assert '"./data" may hold data on n1, which did not answer' in error.message


def test_a_placeholder_does_not_keep_a_database_from_its_empty_folder(compose):
    write(compose, "data/.gitkeep")
    project = compose.project("services: {db: {image: db, volumes: ['./data:/d']}}")
    assert [each.path for each in ProjectBinds(project).bound["data"].packed.entries] == [b""]


def test_each_thing_that_cannot_be_sent_is_named_with_its_place(compose, monkeypatch):
    write(compose, "html/index", "html/locked", "big/file")
    (compose.folder / "html/inside").symlink_to("index")
    (compose.folder / "html/outside").symlink_to("../../secret")
    (compose.folder / "etc").symlink_to("/etc")
    os.truncate(compose.folder / "big/file", MAX_TREE_BYTES + 1)
    monkeypatch.chdir(compose.folder)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("html/socket")
    binds = ["./html:/h:ro", "./etc:/e:ro", "./big:/b", "./gone:/g:ro", "./gone.conf:/c"]
    errors = deployed(compose, binds).errors
    assert {each.line for each in errors} == {1}
    assert sorted(each.message.partition(";")[0] for each in errors) == [
        'services.web.volumes[0]: "./html/outside" is a link that leads out of the'
        " project's folder",
        'services.web.volumes[0]: "./html/socket" is a socket, which cannot be sent to a node',
        'services.web.volumes[1]: "./etc" is a link that leads out of the project\'s folder',
        'services.web.volumes[2]: "./big" is over the limit of 128 MiB and 100,000 files for a'
        " bind of the project",
        'services.web.volumes[3]: "./gone" is not in the project\'s folder',
        'services.web.volumes[4]: "./gone.conf" is not in the project\'s folder',
    ]


def test_an_unreadable_file_is_named(compose, monkeypatch):
    def refuse(_):
        raise PermissionError(13, "Permission denied")

    write(compose, "html/locked")
    project = compose.project("services: {web: {image: app, volumes: ['./html:/h:ro']}}")
    monkeypatch.setattr("pathlib.Path.read_bytes", refuse)  # Root could read it at any mode.
    [error] = translate(project).errors
    assert error.message.endswith('"./html/locked" cannot be read: Permission denied')


def test_a_check_only_warns_of_a_missing_file(compose):
    assert "a deploy will need it" in compose.warning("volumes: ['./app.conf:/x:ro']")


def test_an_edit_leaves_most_chunks_as_they_were(compose):
    for number in range(600):
        write(compose, f"html/{number}", text=str(number))
    before = pack(compose.folder, "html", b"").chunks
    write(compose, "html/300", text="a longer text")
    assert len(before) > 5
    assert len(pack(compose.folder, "html", b"").chunks.keys() - before.keys()) == 1
