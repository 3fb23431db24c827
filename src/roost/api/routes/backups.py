"""Backups, the repository that holds them, and restores."""

import re
import time
import uuid
from contextlib import aclosing
from functools import partial
from typing import Annotated, Literal

import msgspec
from aiohttp import web

from roost.api.access.needs import (
    MANAGEMENT,
    both,
    caller_of,
    capability,
    demand,
    lacking,
    needs,
    visible,
)
from roost.api.replies import reply, reply_index, reply_list, watch
from roost.api.requests import Body, namespace, read_body, row_of
from roost.api.routes.variables import sealing_key
from roost.api.routes.volume_data import DATA_RIGHTS
from roost.api.services import SERVICES, state_of
from roost.api.views.backups import backup_view, restore_view, schedule_view
from roost.core.backups.schedules import schedules
from roost.model.backup import (
    DeleteBackup,
    DeleteRepository,
    PutRepository,
    Repository,
    RestoreBackup,
    Scope,
    Secrets,
    TakeBackup,
)
from roost.model.commands import NotFound, Refused
from roost.model.job import BackupPolicy
from roost.model.limits import MOST_BACKUPS_KEPT
from roost.model.problem import quoted
from roost.model.registration import job_key
from roost.model.stack_records import stack_key
from roost.server.backups.restic import SNAPSHOT_FILE, Restic
from roost.server.watches import Topic

# restic's other kinds of place would have the server run programs, or hold a password.
_LOCATION = re.compile(r"(/|s3:)[^\x00-\x1f@]{1,1000}")
_Text = Annotated[str, msgspec.Meta(max_length=1024, pattern=r"^[^\x00]*$")]
_WITH_DATA = both(*map(capability, DATA_RIGHTS))

routes = web.RouteTableDef()


class _Repository(Body, forbid_unknown_fields=True):
    """What is left out stays as it is, if the location does."""

    location: str = ""
    passphrase: _Text = ""
    access_key: _Text = ""
    secret_key: _Text = ""
    region: _Text = ""
    schedule: _Text | None = None
    keep: Annotated[int, msgspec.Meta(ge=1, le=MOST_BACKUPS_KEPT)] | None = None


class _Backup(Body, forbid_unknown_fields=True):
    kind: Literal["cluster", "stack", "job", "volume"]
    name: str = ""  # For a volume, its id.


class _Restore(Body, forbid_unknown_fields=True):
    volume: str = ""
    new_name: str = ""
    node_id: str = ""
    replace: bool = False


@routes.put("/v1/backups/repository")
@needs(MANAGEMENT)
async def put_repository(request: web.Request) -> web.Response:
    body, services = await read_body(request, _Repository), request.app[SERVICES]
    if not _LOCATION.fullmatch(body.location):
        raise Refused(
            f"the location is {quoted(body.location)}; it must be the server's absolute path to a "
            "folder, or like s3:https://HOST/BUCKET"
        )
    old = state_of(request).repository
    old = old if old and old.location == body.location else None
    policy, known = _policy(body, old), services.backups.secrets_of(old) if old else Secrets("")
    secrets = Secrets(*(getattr(body, f) or getattr(known, f) for f in Secrets.__struct_fields__))
    if not secrets.passphrase:
        raise Refused("the passphrase is missing; backups are always encrypted")
    if body.location.startswith("s3:") and not (secrets.access_key and secrets.secret_key):
        raise Refused("S3 needs an access key and a secret key")
    restic = Restic(body.location, secrets, services.data_dir)
    is_new = await restic.open()
    found, key = () if is_new else await restic.backups(), await sealing_key(request)
    plain = msgspec.json.encode(secrets)
    sealed = services.keyring.seal(key, Repository.namespace, Repository.path, plain)
    command = PutRepository(body.location, key.id, sealed, policy, found)
    return await reply_index(request, command, Created=is_new, Backups=len(found))


def _policy(body: _Repository, old: Repository | None) -> BackupPolicy | None:
    from roost.model.cron import parse_cron

    usual = old.policy if old else BackupPolicy()
    schedule = (usual.schedule if usual else "") if body.schedule is None else body.schedule
    try:
        if schedule:
            parse_cron(schedule)
    except ValueError as error:
        raise Refused(f"the schedule {error}") from None
    keep = body.keep or (usual or BackupPolicy()).keep
    return BackupPolicy(schedule=schedule, keep=keep) if schedule else None


@routes.delete("/v1/backups/repository")
@needs(MANAGEMENT)
async def delete_repository(request: web.Request) -> web.Response:
    return await reply_index(request, DeleteRepository())


@routes.get("/v1/backups/status")
@needs(capability("host-volume-read"))
async def read_status(request: web.Request) -> web.Response:
    state, shows = state_of(request), visible(request)
    is_manager, repository = caller_of(request).grants.management, state.repository
    own = (
        e for e in schedules(state) if shows(e.scope.namespace) or (is_manager and not e.scope.name)
    )
    view = {
        "HasRepository": repository is not None,
        "Location": repository.location if repository and is_manager else "",
        "Error": repository.error if repository and is_manager else "",
        "Schedules": [schedule_view(state, each, time.time_ns()) for each in own],
    }
    return reply(request, view, state.index)


@routes.get("/v1/backups")
@needs(capability("host-volume-read"))
async def list_backups(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("backups"))
    state, shows, is_manager = (
        state_of(request),
        visible(request),
        caller_of(request).grants.management,
    )
    found = [
        each
        for each in state.backups
        if shows(each.scope.namespace)
        or (each.scope.kind == "cluster" and is_manager)
        or any(shows(archive.spec.namespace) for archive in each.outcome.archives)
    ]
    view = partial(backup_view, state, shows)
    return await reply_list(
        request, found, view, index, order=lambda b: f"{b.create_ns:019d}{b.id}"
    )


@routes.put("/v1/backups")
@needs(_WITH_DATA)
async def take(request: web.Request) -> web.Response:
    command = TakeBackup(str(uuid.uuid4()), _scope(request, await read_body(request, _Backup)))
    return await reply_index(request, command, BackupID=command.id)


def _scope(request: web.Request, body: _Backup) -> Scope:
    state, space = state_of(request), namespace(request)
    if body.kind == "cluster":
        _demand_management(request, "to back the whole cluster up")
        return Scope("cluster")
    if body.kind == "volume":
        if (volume := state.volumes.get(body.name)) and volume.spec.namespace == space:
            return Scope("volume", space, volume.spec.name, volume.id)
    elif body.kind == "stack" and state.stacks.get(stack_key(space, body.name)):
        return Scope("stack", space, body.name)
    elif body.kind == "job" and (version := state.current_version(job_key(space, body.name))):
        [only, *others] = version.spec.groups
        return Scope("job", space, body.name, "" if others else only.name)
    raise NotFound(f"{body.kind} {quoted(body.name)} not found")


@routes.delete("/v1/backup/{id}")
@needs(capability("host-volume-delete"))
async def delete(request: web.Request) -> web.Response:
    backup = row_of(request, state_of(request).backups, "backup")
    if backup.scope.kind == "cluster":
        _demand_management(request, "to delete a backup of the whole cluster")
    else:
        demand(request, backup.scope.namespace)
    return await reply_index(request, DeleteBackup(backup.id))


@routes.put("/v1/backup/{id}/restore")
@needs(_WITH_DATA)
async def restore(request: web.Request) -> web.Response:
    """The volumes of the request's namespace, each into that namespace."""
    body, space = await read_body(request, _Restore, optional=True), namespace(request)
    if space == "*":
        _demand_management(request, "to restore every namespace")
    elif body.replace:
        demand(request, space, "host-volume-delete")
    command = RestoreBackup(
        id=str(uuid.uuid4()),
        backup_id=request.match_info["id"],
        namespace=space.replace("*", ""),
        **msgspec.structs.asdict(body),
    )
    return await reply_index(request, command, RequestID=command.id)


@routes.get("/v1/backups/restores")
@needs(capability("host-volume-read"))
async def list_restores(request: web.Request) -> web.StreamResponse:
    index = await watch(request, Topic("restores"), Topic("errors"))
    state, shows = state_of(request), visible(request)
    found = [each for each in state.restores if shows(each.archive.spec.namespace)]
    return await reply_list(request, found, partial(restore_view, state), index)


@routes.get("/v1/backup/{id}/snapshot")
@needs(MANAGEMENT)
async def read_snapshot(request: web.Request) -> web.StreamResponse:
    backup = row_of(request, state_of(request).backups, "backup")
    if backup.scope.kind != "cluster" or backup.stage != "done":
        raise Refused("only a finished backup of the whole cluster has its snapshot")
    reading = request.app[SERVICES].backups.restic().read(backup.outcome.snapshot_id, SNAPSHOT_FILE)
    response = web.StreamResponse(headers={"Cache-Control": "no-store"})
    async with aclosing(reading):
        first = await anext(reading, b"")
        await response.prepare(request)
        await response.write(first)
        try:
            async for chunk in reading:
                await response.write(chunk)
        except Refused:
            if request.transport:
                request.transport.abort()
    return response


def _demand_management(request: web.Request, purpose: str) -> None:
    if not caller_of(request).grants.management:
        raise lacking("management", purpose)
