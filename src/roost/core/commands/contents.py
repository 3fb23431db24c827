"""Stores the content of projects' files. Its controller drops what no job uses."""

from roost.core.commands.keyring import check_key
from roost.core.commands.namespaces import check_exists
from roost.core.workspace import Workspace
from roost.model.commands import Conflict, Receipt, Refused
from roost.model.content import MAX_STORED_BYTES, Content, PutContent
from roost.model.variable import variable_key


def put(work: Workspace, command: PutContent) -> Receipt:
    space = command.namespace
    check_exists(work, space)
    check_key(work, command.key_id)
    for upload in command.uploads:
        if not all(work.contents.get(variable_key(space, each)) for each in upload.chunks):
            raise Conflict("some of the manifest's chunks are not stored; upload it again")
        new = Content(
            namespace=space,
            path=upload.digest,
            key_id=command.key_id,
            sealed=upload.sealed,
            chunks=upload.chunks,
            **work.birth(),
        )
        work.put(work.contents, new)
    if sum(len(each.sealed) for each in work.contents) > MAX_STORED_BYTES:
        raise Refused(
            f"the cluster's project files would be over the limit of {MAX_STORED_BYTES // 2**20}"
            " MiB, with those of earlier versions; put large files in an image or a volume"
        )
    return Receipt(work.index)
