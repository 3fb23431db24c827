import pytest

from roost.model.job import VolumeMount
from roost.model.volume import VolumeLease


@pytest.fixture
def volume(tmp_path):
    folder = tmp_path / "volume"
    folder.mkdir()
    folder.chmod(0o777)
    return folder


def mounted(folder, *destinations, access="write", read_only=False):
    mounts = (VolumeMount(volume="v", destination=at, read_only=read_only) for at in destinations)
    lease = VolumeLease("v", "id", str(folder), access)
    return {"volumes": (lease,), "volume_mounts": tuple(mounts)}


@pytest.mark.parametrize("at", ["/srv/a b", "srv/x", "/local/new/x", "/alloc/data", "/usr/share"])
def test_a_volume_is_where_the_task_mounts_it(tasks, volume, at):
    script = 'echo "$ROOST_VOLUME_v" > "$ROOST_VOLUME_v/note"'
    tasks.output(script, **mounted(volume, at))
    assert (volume / "note").read_text() == f"/{at.lstrip('/')}\n"


@pytest.mark.parametrize("side", [{"access": "read"}, {"read_only": True}])
def test_read_only_on_either_side_wins(tasks, volume, side):
    (volume / "note").write_text("kept")
    script = "echo lost > /v/note; cat /v/note"
    assert tasks.output(script, user="root", **mounted(volume, "/v", **side)) == ["kept"]


def test_a_volume_that_is_not_mounted_is_not_named(tasks, volume):
    assert tasks.output("echo x$ROOST_VOLUME_v", **mounted(volume)) == ["x"]


def test_an_inner_mount_is_not_covered_by_an_outer_one_that_follows_it(tasks, volume):
    (volume / "note").write_text("here")
    assert tasks.output("cat /v/in/note", **mounted(volume, "/v/in", "/v")) == ["here"]


@pytest.mark.parametrize(
    ("destinations", "words"),
    [
        *(([at], "name a folder below /") for at in ("", "//", "../x", "/a/../../x", "/proc/x")),
        (["/v", "v/"], "Two volumes"),
        (["/usr/nonesuch"], "/usr is read-only"),
        (["/etc/passwd"], "a link or a file"),
    ],
)
def test_a_bad_destination_is_refused(tasks, volume, destinations, words):
    assert words in tasks.finish("true", **mounted(volume, *destinations)).reason


@pytest.mark.parametrize("at", ["/local/link", "/local/link/below"])
def test_a_planted_link_redirects_neither_a_mount_nor_a_new_folder(tasks, volume, tmp_path, at):
    outside = tmp_path / "outside"
    outside.mkdir()
    tasks.output(f"ln -s {outside} /local/link")
    assert "a link or a file" in tasks.finish("true", **mounted(volume, at)).reason
    assert list(outside.iterdir()) == []


def test_the_data_folder_is_hidden_in_a_mount_that_holds_it(tasks, tmp_path):
    script = "ls -d /v/data; ls -A /v/data"
    assert tasks.output(script, user="root", **mounted(tmp_path, "/v")) == ["/v/data"]
