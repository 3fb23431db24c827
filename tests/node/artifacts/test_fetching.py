import asyncio
import gzip
import hashlib
import http.server
import io
import os
import subprocess
import tarfile
import threading
import zipfile

import pytest

from roost.model.job import Artifact
from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import Limits
from roost.node.artifacts.fetching import fetch
from roost.node.tasks.folders import TaskFolders


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append((self.path, self.headers))
        if self.path.startswith("/private") and self.headers["Authorization"] != "Basic bWU6cHc5":
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="x"')
            self.end_headers()
        elif self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", f"http://localhost:{self.server.server_port}/a")
            self.end_headers()
        elif self.path.startswith("/status/"):
            self.send_error(int(self.path[8:11]))
        elif self.path == "/dropped":
            self.close_connection = True
        elif self.path == "/silent":
            self.rfile.read(1)
        else:
            super().do_GET()


class Site:
    def __init__(self, folder):
        self.root, self.outside = folder / "www", folder / "outside"
        self.root.mkdir()
        self.outside.mkdir()
        self.folders = TaskFolders(folder / "id" / "alloc", folder / "id" / "task")
        self.folders.make(None)
        self.local = self.folders.local
        self.server = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), lambda *given: Handler(*given, directory=self.root)
        )
        self.asked = self.server.asked = []
        self.host = f"127.0.0.1:{self.server.server_port}"

    def fetch(self, source, content=None, limits=None, **settings):
        if content is not None:
            (self.root / source.partition("//")[0]).write_bytes(content)
        artifact = Artifact(source=source if ":" in source else f"http://HOST/{source}", **settings)
        work = fetch(artifact, self.folders, (1234, 1234), self._fill, limits or Limits())
        try:
            asyncio.run(work)
        finally:
            assert sorted(each.name for each in self.folders.task.parent.iterdir()) == [
                "alloc",
                "task",
            ]
            assert not any(self.outside.iterdir())

    def refusal(self, *given, **settings):
        with pytest.raises(ArtifactError) as caught:
            self.fetch(*given, **settings)
        assert not any(self.local.iterdir())
        return str(caught.value)

    def _fill(self, text):
        return text.replace("HOST", self.host).replace("SHARED", str(self.folders.shared))


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with site.server:
        threading.Thread(target=site.server.serve_forever, args=(0.01,), daemon=True).start()
        yield site
        site.server.shutdown()


def tar(*members, compression=""):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}") as archive:
        for name, kind, text in members:
            member = tarfile.TarInfo(name)
            member.type, member.mode = kind, 0o4755
            member.size, member.linkname = (len(text), "") if kind == FILE else (0, text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


FILE, LINK, HARD = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE
TOOL = ("bin/tool", FILE, "hello")


@pytest.mark.parametrize("compression", ["", "gz", "bz2", "xz"])
def test_a_tar_is_unpacked_with_its_links_and_without_setuid(site, compression):
    members = (TOOL, ("lib/soft", LINK, "../bin/tool"), ("hard", HARD, "bin/tool"))
    site.fetch(f"a.tar.{compression}".rstrip("."), tar(*members, compression=compression))
    assert (site.local / "lib/soft").read_text() == (site.local / "hard").read_text() == "hello"
    assert (site.local / "bin/tool").stat().st_mode & 0o7777 == 0o755


def test_a_part_of_a_zip_and_a_compressed_file_are_unpacked(site):
    with zipfile.ZipFile(site.root / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("app-1.0/x", "zipped")
    site.fetch("a.zip//app-*")
    site.fetch("y.gz", gzip.compress(b"squeezed"))
    site.fetch("y.gz", options={"archive": "false"})
    assert [(site.local / name).read_text() for name in "xy"] == ["zipped", "squeezed"]
    assert gzip.decompress((site.local / "y.gz").read_bytes()) == b"squeezed"


@pytest.mark.parametrize("destination", ["alloc/data/b", "../alloc/data/b", "SHARED/data/b"])
def test_a_file_may_go_to_the_shared_folder(site, destination):
    site.fetch("a", b"x", mode="file", destination=destination, chown=os.geteuid() == 0)
    assert (site.folders.shared / "data/b").stat().st_uid == (os.geteuid() or 1234)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([("../x", FILE, "")], "leads out"),
        ([("a", LINK, "/etc")], "may leave"),
        ([("a", LINK, "../..")], "may leave"),
        ([("a", LINK, ".."), ("b", LINK, "a/..")], "may leave"),
        ([("a", LINK, "bin"), ("a/x", FILE, "")], "both as a folder"),
        ([("a", HARD, "missing")], "no file in the archive"),
        ([("a", tarfile.CHRTYPE, "")], "special file"),
    ],
)
def test_nothing_of_a_harmful_archive_arrives(site, members, words):
    assert words in site.refusal("a.tar", tar(TOOL, *members))


def test_a_planted_link_is_not_followed(site):
    (site.folders.task / "way").symlink_to(site.outside)
    assert "in the way" in site.refusal("a", b"x", destination="way")
    (site.local / "a").symlink_to(site.outside / "a")
    site.fetch("a")
    assert not (site.local / "a").is_symlink()


@pytest.mark.parametrize("algorithm", ["md5", "sha1", "sha256", "sha512"])
def test_a_checksum_must_match(site, algorithm):
    digest = hashlib.new(algorithm, b"x").hexdigest()
    (site.root / "SUMS").write_text(f"{'0' * 64}  b\n{digest} *a\n")
    for checksum in (f"{algorithm}:{digest}", "file:http://HOST/SUMS"):
        assert f"and not {digest}" in site.refusal("a", b"y", options={"checksum": checksum})
    site.fetch("a", b"x", options={"checksum": checksum})
    assert (site.local / "a").read_text() == "x"


@pytest.mark.parametrize(
    ("source", "settings", "words"),
    [
        ("a.tgz", {"limits": Limits(download_bytes=9)}, "larger than"),
        ("a.tgz", {"limits": Limits(unpacked_bytes=4)}, "unpacks to more"),
        ("a.tgz", {"limits": Limits(entries=1)}, "holds more"),
        ("silent", {"limits": Limits(time_ns=10**8)}, "takes longer"),
        ("a.tgz", {"destination": "../other/secrets"}, "outside the task's folder"),
        ("a.tgz", {"options": {"archive": "zip"}}, "not a sound zip"),
        ("a.tar.zst", {}, "not supported"),
        ("s3::http://HOST/a", {}, "s3 sources"),
        ("git::file:///missing", {}, "file sources"),
        ("git::ext::true", {}, "no URL"),
        ("git::http://HOST/r?ref=--help", {}, "no branch"),
        ("http://me:hush@HOST/missing?token=hush", {}, "HTTP 404"),
        ("git::http://me:hush@HOST/private", {}, "git clone failed"),
    ],
)
def test_a_refusal_names_its_cause_and_no_secret(site, source, settings, words):
    (site.root / "a.tgz").write_bytes(tar(TOOL, compression="gz"))
    refusal = site.refusal(source, **settings)
    assert words in refusal
    assert "hush" not in refusal


@pytest.mark.parametrize(
    ("source", "options", "transient"),
    [
        ("status/503", {}, True),
        ("status/429", {}, True),
        ("dropped", {}, True),
        ("a", {"checksum": "file:http://HOST/status/502"}, True),
        ("git::http://HOST/status/503", {}, True),
        ("missing", {}, False),
        ("private", {}, False),
        ("a", {"checksum": "md5:" + "0" * 32}, False),
        ("a", {"archive": "zip"}, False),
        ("git::http://HOST/missing", {}, False),
        ("git::http://HOST/private", {}, False),
    ],
)
def test_only_a_failure_that_may_pass_is_worth_a_restart(site, source, options, transient):
    (site.root / "a").write_text("x")
    with pytest.raises(ArtifactError) as caught:
        site.fetch(source, options=options)
    assert caught.value.transient == transient


def test_headers_do_not_follow_a_redirect_to_another_host(site):
    (site.root / "a").write_text("x")
    site.fetch("moved", headers={"X-Token": "t"})
    assert [headers["X-Token"] for _, headers in site.asked] == ["t", None]
    assert (site.local / "moved").read_text() == "x"


def test_a_signed_query_is_sent_as_written(site):
    (site.root / "a").write_text("x")
    site.fetch("a?sig=a%2Fb+c&archive=false")
    assert site.asked[0][0] == "/a?sig=a%2Fb+c"


def test_a_private_repository_is_cloned_at_a_ref_and_keeps_no_password(site):
    script = """
        git init -q private; cd private; git config user.name n; git config user.email n@example.com
        mkdir conf; echo old > conf/x; git add .; git commit -qm 1; git tag v1
        echo new > conf/x; git commit -qam 2; git update-server-info
    """
    subprocess.run(["sh", "-ec", script], cwd=site.root, check=True, timeout=30)
    with pytest.raises(ArtifactError) as caught:
        site.fetch("git::http://me:pw9@HOST/private/.git?ref=v9")
    assert not caught.value.transient
    site.fetch("git::http://me:pw9@HOST/private/.git//conf?ref=v1")
    site.fetch("git::http://me:pw9@HOST/private/.git", destination="local/all")
    assert [(site.local / name).read_text() for name in ("x", "all/conf/x")] == ["old\n", "new\n"]
    assert not any(b"pw9" in each.read_bytes() for each in site.local.rglob("*") if each.is_file())
