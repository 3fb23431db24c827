import io
import shutil
from pathlib import Path

import pytest
from msgspec import msgpack

from roost.formats.compose.packing import pack
from roost.model.content import Entry, Manifest, read_manifest
from roost.model.volume import VolumeLease
from roost.node.project_data import ProjectData, unwritten


@pytest.fixture
def data(tmp_path):
    (tmp_path / "node").mkdir()
    return ProjectData(tmp_path / "node", "shop/html")


@pytest.fixture
def deploy(tmp_path, data):
    def follow(files, cut_at=None, data=data):
        shutil.rmtree(top := tmp_path / "project/html", ignore_errors=True)
        for name, text in files.items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(text)
        packed = pack(top.parent, "html", b"")
        manifest = read_manifest(packed.manifest)
        content = b"".join(packed.chunks[each] for each in manifest.chunks)
        data.follow(packed.digest, manifest, io.BytesIO(content[:cut_at]), None)

    return follow


def files_in(data):
    found = (each for each in data.path.rglob("*") if each.is_file())
    return {str(each.relative_to(data.path)): each.read_text() for each in found}


def test_data_follows_each_kind_of_edit(data, deploy):
    deploy({"a": "1", "b": "1", "c/d": "1", "e": "1"})
    deploy(edited := {"a": "2", "c": "2", "e/f": "2"})
    assert (files_in(data), data.is_written()) == (edited, False)


@pytest.mark.parametrize(
    "write",
    [
        lambda top: (top / "a").write_text("x"),
        lambda top: (top / "a").unlink(),
        lambda top: (top / "new").touch(),
        lambda top: (top / "new").mkdir(),
        lambda top: (top / "a").rename(top / "z"),
    ],
)
def test_no_deploy_touches_what_a_container_has_written_to(data, deploy, write):
    deploy({"a": "1", "b": "1"})
    write(data.path)
    before = files_in(data)
    deploy({"a": "2"})
    assert (files_in(data), data.is_written()) == (before, True)


def test_only_data_that_is_known_to_be_unwritten_is_said_to_be(data, deploy, tmp_path):
    deploy({"a": "1"})
    asked = (
        [VolumeLease("project:shop", "v", str(tmp_path / "node"), "write")],
        ["shop/html", "shop/.."],
    )
    assert unwritten(*asked) == ("shop/html",)
    (data.path / "a").write_text("2")
    assert unwritten(*asked) == ()


def test_data_that_was_emptied_is_not_seeded_again(data, deploy):
    deploy({"a": "1"})
    (data.path / "a").unlink()
    deploy({"a": "1"})
    assert files_in(data) == {}


def test_modes_and_mount_points_are_no_writes(data, deploy):
    deploy({"a": "1"})
    (data.path / "a").chmod(0o600)
    data.lend("", [Path("etc/app.conf")], None)
    (data.path / "etc").mkdir()
    (data.path / "etc/app.conf").touch()
    data.lend("logs/app", [], None)
    assert not data.is_written()
    (data.path / "logs/app/today").touch()
    assert data.is_written()


def test_data_without_its_record_counts_as_written(data, deploy, tmp_path):
    deploy({"a": "1"})
    shutil.rmtree(tmp_path / "node/seeds")
    deploy({"a": "2"})
    assert files_in(data) == {"a": "1"}


def test_a_bind_narrowed_to_an_unwritten_part_follows_the_project(data, deploy, tmp_path):
    deploy({"src/a": "1", "logs/today": "1"})
    (data.path / "logs/today").write_text("written")
    assert data.is_written()
    for part in ("src", "logs"):
        deploy({"a": "2"}, data=ProjectData(tmp_path / "node", f"shop/html/{part}"))
    assert files_in(data) == {"src/a": "2", "logs/today": "written"}


def test_a_bind_widened_around_data_is_seeded_and_keeps_that_data(data, deploy, tmp_path):
    deploy({"a": "1"}, data=ProjectData(tmp_path / "node", "shop/html/uploads"))
    (data.path / "uploads/a").write_text("written")
    deploy({"index": "1", "uploads/a": "1"})
    assert (files_in(data), data.is_written()) == ({"index": "1", "uploads/a": "written"}, True)


def test_an_update_that_was_cut_short_is_finished(data, deploy):
    deploy({"a": "1", "b": "1"})
    with pytest.raises(OSError, match="cut short"):
        deploy({"a": "2", "b": "2"}, cut_at=1)
    deploy({"a": "2", "b": "2"})
    assert (files_in(data), data.is_written()) == ({"a": "2", "b": "2"}, False)


def test_a_link_in_the_data_leads_nothing_out_of_it(data, deploy, tmp_path):
    deploy({"a": "1"})
    (outside := tmp_path / "outside").mkdir()
    (data.path / "link").symlink_to(outside)
    with pytest.raises(NotADirectoryError):
        data.lend("link/new", [], None)
    assert not any(outside.iterdir())


@pytest.mark.parametrize("path", [b"..", b"../x", b"/x", b"link/x", b"link", b"a\0", b""])
def test_a_manifest_with_an_entry_out_of_place_is_refused(path):
    entries = (Entry(b"", "folder"), Entry(b"link", "link", detail=b"/"), Entry(path, "file"))
    with pytest.raises(ValueError, match="out of place"):
        read_manifest(msgpack.encode(Manifest(b"", entries, ())))
