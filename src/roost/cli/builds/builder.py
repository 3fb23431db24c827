"""Runs buildah, Podman or Docker, with its user's own settings, cache and logins."""

import gzip
import hashlib
import json
import os
import re
import shutil
import subprocess
import tarfile
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, NamedTuple

from roost.cli.command import Failure
from roost.cli.output import Json, printable
from roost.formats.compose.translate.builds import Build
from roost.model.built_image import REGISTRY
from roost.model.problem import quoted

BUILDERS = ("buildah", "podman", "docker")

_STEP = re.compile(r"(\[\d+/\d+\] )?STEP \d+|Step \d+/|#\d+ \[[^]]*\d+/\d+\]")
_LINES_SHOWN = 20
# What runs a container. The rest tells of the build, and differs though the image does not.
_SETTINGS = (
    *("User", "Env", "Entrypoint", "Cmd", "WorkingDir", "Volumes", "ExposedPorts"),
    *("Labels", "StopSignal", "Healthcheck", "Shell"),
)


class Image(NamedTuple):
    local_id: str
    configuration: bytes
    layers: list[str]

    @property
    def id(self) -> str:
        return f"sha256:{hashlib.sha256(self.configuration).hexdigest()}"


def find_builder() -> "Builder | None":
    if chosen := os.environ.get("ROOST_BUILDER"):
        if Path(chosen).name not in BUILDERS or not shutil.which(chosen):
            raise Failure(f"ROOST_BUILDER is {quoted(chosen)}, and no installed builder's name")
        return Builder(chosen)
    return next((Builder(each) for each in BUILDERS if shutil.which(each)), None)


class Builder:
    """`scratch` is an empty folder that only this user can enter."""

    def __init__(self, program: str) -> None:
        self._program, self.name = program, Path(program).name

    def build(self, build: Build, scratch: Path, tell: Callable[[str], None]) -> Image:
        # Tagged, it is no dangling image, so pruning leaves the next build its cache.
        tag = f"localhost/roost{build.name.removeprefix(REGISTRY)}"
        argv = [self._program, "build", f"--iidfile={scratch}/id", f"--tag={tag}", *build.flags]
        if self.name != "docker":
            argv += ["--layers", "--format=docker"]  # OCI's format has no health check.
        argv += [f"--file={_dockerfile(build, scratch)}", *_secrets(build, scratch), build.context]
        step, last = "", deque[str](maxlen=_LINES_SHOWN)
        with subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={"BUILDKIT_PROGRESS": "plain", **os.environ},
            errors="replace",
        ) as builder:
            for line in (printable(each.rstrip()) for each in builder.stdout or ()):
                last.append(f"  {line}")
                if _STEP.match(line):
                    tell(step := line)
        if builder.returncode:
            failed = build.place.problem(f"{self.name} failed{f' at {step}' if step else ''}")
            raise Failure("\n".join([f"{failed}. Nothing was changed.", *last]))
        return self._inspect((scratch / "id").read_text().strip().removeprefix("sha256:"))

    def layers(
        self, image: Image, wanted: Collection[str], scratch: Path
    ) -> Iterator[tuple[str, Path]]:
        """Each wanted digest, and a file with its bytes that lasts until the next."""
        left, plain = set(wanted), scratch / "layer"
        export = self._pushed if self.name == "buildah" else self._saved
        for file in export(image, left, scratch):
            digest = _copy_plain(file, plain)
            if digest in left:
                left.remove(digest)
                yield digest, plain
        if left:
            raise Failure(f"{self.name} did not hand over the layer {min(left)}")

    def _inspect(self, id: str) -> Image:
        if self.name == "buildah":
            found = json.loads(self._run("inspect", "--type=image", id))["Docker"]
            settings, layers = found["config"], found["rootfs"]["diff_ids"]
        else:
            [found] = json.loads(self._run("image", "inspect", id))
            settings = {"Healthcheck": found.get("Healthcheck"), **found["Config"]}
            layers = found["RootFS"]["Layers"]
        about = {key.lower(): value for key, value in found.items()}
        configuration: Json = {
            **{key: about[key] for key in ("os", "architecture", "variant") if about.get(key)},
            "config": {key: settings[key] for key in _SETTINGS if settings.get(key)},
            "rootfs": {"type": "layers", "diff_ids": layers},
        }
        return Image(id, json.dumps(configuration, sort_keys=True).encode(), layers)

    def _pushed(self, image: Image, wanted: set[str], scratch: Path) -> Iterator[IO[bytes]]:
        """buildah skips a layer whose name the layout has, so empty files stand for the others."""
        (blobs := scratch / "layout/blobs/sha256").mkdir(parents=True)
        for each in {*image.layers} - wanted:
            (blobs / each.removeprefix("sha256:")).touch()
        target = f"oci:{scratch}/layout"
        self._run("push", "--quiet", "--disable-compression", image.local_id, target)
        for path in blobs.iterdir():
            with path.open("rb") as file:
                yield file

    def _saved(self, image: Image, wanted: set[str], scratch: Path) -> Iterator[IO[bytes]]:
        self._run("save", f"--output={scratch}/image.tar", image.local_id)
        spared = {each.removeprefix("sha256:") for each in {*image.layers} - wanted}
        with tarfile.open(scratch / "image.tar") as archive:
            for member in archive:
                is_wanted = member.isfile() and Path(member.name).stem not in spared
                if is_wanted and (file := archive.extractfile(member)):
                    yield file

    def _run(self, *arguments: str) -> bytes:
        argv = [self._program, *arguments]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        if done.returncode:
            said = printable(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
            raise Failure(f"`{self.name} {arguments[0]}` failed: {said}")
        return done.stdout


def _dockerfile(build: Build, scratch: Path) -> str:
    if build.inline:
        (scratch / "Dockerfile").write_text(build.inline, encoding="utf-8")
        return f"{scratch}/Dockerfile"
    return build.dockerfile if build.is_remote else str(Path(build.context, build.dockerfile))


def _secrets(build: Build, scratch: Path) -> Iterator[str]:
    """As files, so that none is on a command line."""
    for number, secret in enumerate(build.secrets):
        try:
            content = Path(secret.file).read_bytes() if secret.file else secret.value
            lack = "its variable is not set"
        except OSError as error:
            content, lack = None, f"{secret.file}: {error.strerror}"
        if content is None:
            raise Failure(str(build.place.problem(f"needs the secret {quoted(secret.id)}: {lack}")))
        (file := scratch / f"secret-{number}").write_bytes(content)
        yield f"--secret=id={secret.id},src={file}"


def _copy_plain(file: IO[bytes], place: Path) -> str:
    """Returns the digest of the bytes, without any compression."""
    is_packed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    with place.open("w+b") as copy:
        shutil.copyfileobj(gzip.GzipFile(fileobj=file) if is_packed else file, copy)
        copy.seek(0)
        return f"sha256:{hashlib.file_digest(copy, 'sha256').hexdigest()}"
