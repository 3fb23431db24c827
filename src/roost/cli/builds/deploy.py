"""Which of a stack's services a deploy builds, and the upload of the layers that are new."""

import tempfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from roost.cli.builds.builder import BUILDERS, Builder, Image, find_builder
from roost.cli.client import Client, NotFound, route
from roost.cli.command import Failure
from roost.cli.output import printable, say, warn
from roost.formats.compose import Project
from roost.formats.compose.translate import Stack
from roost.formats.compose.translate.builds import Build, builds, with_images
from roost.formats.compose.translate.names import job_id
from roost.model.built_image import built_id
from roost.model.problem import counted, quoted
from roost.model.stack_records import services_of
from roost.model.units import format_bytes

_READ_BYTES = 2**20


def build_images(
    client: Client, project: Project, stack: Stack, forced: bool, uploads: bool
) -> Stack:
    """Returns the stack with its built images. `forced` builds those that a registry has too."""
    own = {each.service: each for each in builds(project)}
    by_image = {each.image: each for each in own.values() if each.image}
    deployed = (name for job in stack.jobs for name in services_of(job))
    users = {
        name: build
        for name in deployed
        if (build := own.get(name) or by_image.get(project.model["services"][name].get("image")))
    }
    pulled = set() if forced else _pulled(client, project.name, list(users.values()))
    users = {name: build for name, build in users.items() if build.image not in pulled}
    if not users:
        return stack
    if (builder := find_builder()) is None:
        advice = f"needs a builder on this machine; install one of {', '.join(BUILDERS)}"
        raise Failure(str(next(iter(users.values())).place.problem(advice)))
    images = {each: _build(builder, each) for each in dict.fromkeys(users.values())}
    for build, image in images.items() if uploads else ():
        _upload(client, builder, build, image)
    return with_images(stack, {name: f"{b.name}@{images[b].id}" for name, b in users.items()})


def _pulled(client: Client, stack: str, wanted: Sequence[Build]) -> set[str]:
    """As in Compose, a registry's image goes before a build. A name with no slash is in none."""
    named = [e for e in wanted if e.image and e.policy != "build"]
    pulled = {each.image: each for each in named if each.policy == "always"}
    asked = [each for each in named if "/" in each.image and each.image not in pulled]
    names = {"Names": [each.image for each in asked]}
    found = client.put(route("images", "lookup"), names)["Found"] if asked else []
    # A registry that is down must not turn a released image into whatever the folder holds.
    pulled |= {e.image: e for e in asked if e.image in found or _is_pulled_now(client, stack, e)}
    for each in pulled.values():
        warn(str(each.place.problem(f"{quoted(each.image)} is pulled; --build builds it instead")))
    return set(pulled)


def _is_pulled_now(client: Client, stack: str, build: Build) -> bool:
    try:
        job = client.get(route("job", job_id(stack, build.service)))
    except NotFound:
        return False
    return not built_id(job["TaskGroups"][0]["Tasks"][0]["Config"].get("image"))


def _build(builder: Builder, build: Build) -> Image:
    file = Path(build.context, "" if build.inline else build.dockerfile)
    if not (build.is_remote or file.exists()):
        raise Failure(str(build.place.problem(f"there is no {printable(str(file))}")))
    say(f"Building {build.service} with {builder.name}.", err=True)
    with tempfile.TemporaryDirectory(prefix="roost-build-") as scratch:
        return builder.build(build, Path(scratch), lambda step: say(f"  {step}", err=True))


@dataclass
class _Compressed:
    """It can be read again, for another server."""

    path: Path

    def __iter__(self) -> Iterator[bytes]:
        packer = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS)
        with self.path.open("rb") as file:
            while data := file.read(_READ_BYTES):
                yield packer.compress(data)
        yield packer.flush()


def _upload(client: Client, builder: Builder, build: Build, image: Image) -> None:
    blobs = {"Digests": [image.id, *image.layers]}
    missing = set(client.put(route("images", "missing"), blobs)["Missing"])
    # Layers can be large, and /tmp is often in memory.
    with tempfile.TemporaryDirectory(prefix="roost-build-", dir="/var/tmp") as folder:
        new, sent_bytes, scratch = missing - {image.id}, 0, Path(folder)
        for digest, path in builder.layers(image, new, scratch) if new else ():
            client.upload(route("images", "blob", digest), _Compressed(path))
            sent_bytes += path.stat().st_size
        if image.id in missing:
            (path := scratch / "configuration").write_bytes(image.configuration)
            client.upload(route("images", "blob", image.id), _Compressed(path))
    client.put(route("images"), blobs)
    if new:
        size = format_bytes(sent_bytes)
        say(f"Sent {counted(len(new), 'new layer')} of {build.service}, {size}.", err=True)
