"""Sends the files that a stack binds from its project, and says which of them stay as they are."""

import os
from collections.abc import Iterator

from roost.cli.client import Client, NotFound, route
from roost.cli.command import Failure
from roost.cli.output import Json, warn
from roost.formats.compose import Project
from roost.formats.compose.packing import Packed, named
from roost.formats.compose.translate.project_binds import Bound, ProjectBinds, Standing, sources
from roost.model.content import LENGTH_BYTES, read_manifest

_EDITS_NAMED = 10


def read(client: Client, project: Project, key: bytes) -> ProjectBinds:
    """Changes nothing. `key` is the stack's."""
    asked = [
        {"Source": source, "Targets": [each["target"].text for each in mounts]}
        for source, mounts in sources(project).items()
    ]
    question = {"Stack": project.name, "Folder": str(project.folder), "Binds": asked}
    answers = client.put(route("contents", "survey"), question) if asked else {}
    standings = {source: _standing(each) for source, each in answers.items()}
    binds = ProjectBinds(project, key, standings)
    for source, bound in binds.bound.items():
        if note := _note(client, bound, standings[source]):
            warn(f"{named(source)} {note}")
    return binds


def upload(client: Client, binds: ProjectBinds) -> None:
    """Only the chunks that the cluster lacks."""
    for source, bound in binds.bound.items():
        packed = bound.packed
        if packed and packed.digest == bound.content != binds.standing(source).content:
            missing = client.put(route("contents", "missing"), {"Digests": [*packed.chunks]})
            pieces = [packed.manifest, *(packed.chunks[each] for each in missing["Missing"]), b""]
            body = [part for each in pieces for part in (len(each).to_bytes(LENGTH_BYTES), each)]
            try:
                client.upload(route("content", packed.digest), [each for each in body if each])
            except Failure as error:
                raise Failure(f"cannot send {named(source)}: {error.message}") from None


def _standing(said: Json) -> Standing:
    written_on, silent = tuple(said["WrittenOn"]), tuple(said["SilentNodes"])
    return Standing(
        said["HostPath"], said["Content"], written_on, said["Follows"], said["Kept"], silent
    )


def _note(client: Client, bound: Bound, standing: Standing) -> str:
    if bound.host_path:
        return (
            f"is on a node already, so the stack uses {bound.host_path} there as it is, and nothing"
            " is copied from the project"
        )
    where = f"was written by a container on {', '.join(standing.written_on)},"
    if bound.storage == "copy":
        return f"{where} but its users get the project's files" if standing.written_on else ""
    if standing.written_on:
        where += " so"
    elif standing.silent_nodes:
        where = f"is on {', '.join(standing.silent_nodes)}, which did not answer;"
        where += " if a container has written to it,"
    else:
        return ""
    edits = sorted(_edits(client, standing.content, bound.packed)) if bound.packed else []
    if len(edits) > _EDITS_NAMED:
        edits[_EDITS_NAMED:] = [f"and {len(edits) - _EDITS_NAMED:,} more"]
    return f"{where} these edits are held back: {', '.join(edits)}" if edits else ""


def _edits(client: Client, seed: str | None, packed: Packed) -> Iterator[str]:
    """What the project has changed since that seed."""
    try:
        data = b"".join(client.stream(route("content", seed))) if seed else b""
    except NotFound:
        data = b""
    before = read_manifest(data).entries if data else ()
    changed = {each.path for each in {*before} ^ {*packed.entries} if each.kind != "folder"}
    return (os.fsdecode(each) or "its content" for each in changed)
