"""`roost volume export` and `import`, with real tar."""

import gzip
import io
import socket
import subprocess
import tarfile

import pytest

from tests.conformance.cluster import wait
from tests.conformance.volumes import fill_oddly, folder_of, picture


def archive(*members):
    """Each is a name and a file's text, or a name and the fields of another kind of member."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, about in members:
            member, data = tarfile.TarInfo(name), about.encode() if isinstance(about, str) else b""
            member.size = len(data)
            for field, value in about.items() if isinstance(about, dict) else ():
                setattr(member, field, value)
            tar.addfile(member, io.BytesIO(data))
    return stream.getvalue()


def pipe_in(cluster, name, data):
    argv = [*cluster.program, "volume", "import", name]
    done = subprocess.run(argv, input=data, env=cluster.env, capture_output=True, check=False)
    return done.returncode, (done.stdout + done.stderr).decode()


def names(cluster):
    return [each["Name"] for each in cluster.get("/v1/volumes?type=host&all=true")]


def test_a_volume_goes_out_and_comes_back_whole_under_a_new_name(one_node, tmp_path):
    one_node.roost("volume", "create", "odd")
    fill_oddly(folder := folder_of(one_node, "odd"))
    file = tmp_path / "odd.tar"

    one_node.roost("volume", "export", "odd", str(file))
    one_node.roost("volume", "import", "again", str(file))

    assert picture(folder_of(one_node, "again")) == picture(folder)
    assert folder_of(one_node, "again").stat().st_mode == folder.stat().st_mode
    assert file.stat().st_size < 2**20
    assert " KiB" in one_node.roost("volume", "list")


def test_a_compressed_archive_is_read_from_a_pipe_and_never_overwrites(one_node):
    assert pipe_in(one_node, "kept", gzip.compress(archive(("file", "first"))))[0] == 0

    status, said = pipe_in(one_node, "kept", archive(("file", "second")))

    assert status == 1
    assert 'there is a volume named "kept" already' in said
    assert (folder_of(one_node, "kept") / "file").read_text() == "first"


def test_an_archive_cannot_write_outside_its_volume(one_node, tmp_path):
    (victim := tmp_path / "victim").write_text("mine")
    before, up = picture(tmp_path), "../" * 20
    link = {"type": tarfile.SYMTYPE}
    attempts = [
        [(f"{up}{victim}", "theirs")],
        [(str(victim), "theirs")],
        [("way", link | {"linkname": str(tmp_path)}), ("way/victim", "theirs")],
        [("way", link | {"linkname": f"{up}{victim}"}), ("way", "theirs")],
        [("same", {"type": tarfile.LNKTYPE, "linkname": str(victim)}), ("same", "theirs")],
    ]
    for number, members in enumerate(attempts):
        pipe_in(one_node, f"attempt{number}", archive(*members))
        assert picture(tmp_path) == before


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "the archive is empty"),
        (b"just some text\n" * 100, "does not look like a tar archive"),
        (archive(("file", "x" * 9000))[:5000], "Unexpected EOF"),
        (gzip.compress(archive(("file", "x" * 9000)))[:-6], "unexpected end of file"),
        (archive(("disk", {"type": tarfile.BLKTYPE, "devmajor": 7})), "disk"),
    ],
    ids=["empty", "text", "cut", "cut gzip", "device"],
)
def test_a_bad_archive_is_named_and_leaves_nothing(one_node, data, reason):
    status, said = pipe_in(one_node, "bad", data)
    assert status == 1
    assert reason in said
    assert "bad" not in names(one_node)


def test_an_upload_that_is_cut_off_between_two_files_leaves_nothing(one_node):
    part = archive(("one", "1"), ("two", "2"))[:1024]
    head = "PUT /v1/volume/host/import?name=cut HTTP/1.1\r\nHost: x\r\nContent-Length: 10240\r\n"
    with socket.create_connection((one_node.host, one_node.port)) as connection:
        connection.sendall(f"{head}X-Nomad-Token: {one_node.token}\r\n\r\n".encode() + part)
        wait(lambda: "cut" in names(one_node), "the import to begin")
    wait(lambda: "cut" not in names(one_node), "the volume to be deleted")
