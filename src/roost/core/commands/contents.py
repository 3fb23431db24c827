"""Stores the content of projects' files, and built images. Controllers drop what no job uses."""

from roost.core.commands.keyring import check_key
from roost.core.commands.namespaces import check_exists
from roost.core.workspace import Workspace
from roost.model.built_image import BuiltImage, PutImage, image_key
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


def put_image(work: Workspace, command: PutImage) -> Receipt:
    space, id = command.namespace, command.blobs[0].digest
    check_exists(work, space)
    if known := work.images.get(image_key(space, id)):
        work.update(work.images, known, uploaded_ns=work.now_ns)
    else:
        new = BuiltImage(
            namespace=space, id=id, blobs=command.blobs, uploaded_ns=work.now_ns, **work.birth()
        )
        work.put(work.images, new)
    return Receipt(work.index)
