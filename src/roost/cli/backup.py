"""`roost backup`."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

import click

from roost.cli import flags
from roost.cli.client import Client, Conflict, route
from roost.cli.command import Failure, Group, Outcome
from roost.cli.lookup import by_id, complete_node, confirm, find_job, find_node, pick_stack
from roost.cli.output import (
    Json,
    ago,
    clock_time,
    print_fields,
    print_json,
    print_list,
    print_section,
    print_table,
    printable,
    say,
    short,
    warn,
)
from roost.cli.passphrases import Passphrase
from roost.cli.rollout import readings
from roost.cli.volume.finding import complete_volume, find_volume
from roost.cli.whole_files import write_whole
from roost.model.problem import counted, quoted
from roost.model.text import decode
from roost.model.units import format_bytes

_PASSPHRASE = Passphrase("ROOST_BACKUP_PASSPHRASE")
_REPOSITORY = route("backups", "repository")
_CONSISTENCY = {
    "idle": "exact: no task was using it",
    "prepared": "in use, after its job's command",
    "live": "in use, so files may be from different moments",
}
_NODES_AWAITED_S = 180


@click.group("backup", cls=Group)
def backup() -> None:
    """Back volumes and the cluster up to a folder or S3, and restore them.

    Backups are encrypted, and store unchanged data once. The servers need restic.

    \b
    Examples:
      roost backup setup s3:https://s3.example.com/backups
      roost backup create --stack shop
      roost backup restore --volume shop_data --replace
    """


@backup.command("setup", short_help="Say where backups go, and begin daily ones.")
@click.argument("location", required=False)
@_PASSPHRASE.flag
@click.option("--schedule", metavar="CRON", help='For the whole cluster, in UTC, or "none".')
@flags.count("--keep", help="How many of those to keep.")
@click.option("--remove", is_flag=True, help="Forget the repository. Its files stay.")
def setup(
    location: str | None,
    passphrase_file: Path | None,
    schedule: str | None,
    keep: int | None,
    remove: bool,
) -> None:
    """Put backups in LOCATION: a folder on the server, or s3:https://HOST/BUCKET.

    It is made if it is new. If it has backups, they are listed and can be restored. The whole
    cluster is then backed up daily, and 7 are kept. Without LOCATION, this changes the settings.

    S3's keys are read from AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_DEFAULT_REGION. Keep
    the passphrase outside the cluster: nothing can be restored without it.

    \b
    Examples:
      roost backup setup s3:https://s3.example.com/backups
      roost backup setup --schedule '0 */6 * * *' --keep 28
    """
    client = Client()
    if remove:
        if location or schedule or keep or passphrase_file:
            raise click.UsageError("--remove goes with nothing else")
        client.delete(_REPOSITORY)
        say("The cluster takes no more backups. Those in the repository stay there.")
        return
    known = client.get(route("backups", "status"))["Location"]
    if not (location := location or known):
        raise click.UsageError("give a LOCATION")
    passphrase = _PASSPHRASE.given(passphrase_file)
    if not passphrase and location != known:
        passphrase = _PASSPHRASE.ask("there is no terminal to ask for a passphrase on", twice=True)
    body: Json = {"Location": location, "Keep": keep, "Passphrase": _text(passphrase or b"")}
    body["Schedule"] = "" if schedule == "none" else schedule
    if location.startswith("s3:") and (location != known or not (schedule or keep)):
        body["AccessKey"] = os.environ.get("AWS_ACCESS_KEY_ID", "")
        body["SecretKey"] = os.environ.get("AWS_SECRET_ACCESS_KEY", "")
        body["Region"] = os.environ.get("AWS_DEFAULT_REGION", "")
    answer = client.put(_REPOSITORY, body)
    holds = (
        "which is new" if answer["Created"] else f"which has {counted(answer['Backups'], 'backup')}"
    )
    say(f"Backups go to {printable(location)}, {holds}.", "green")
    if not location.startswith("s3:"):
        warn("every server needs that folder, and it should not be on a disk that it protects")
    _print_schedules(client.get(route("backups", "status"), namespace="*"))


def _text(passphrase: bytes) -> str:
    try:
        return decode(passphrase).rstrip("\r\n")
    except UnicodeError:
        raise Failure("the passphrase is not text") from None


@backup.command("status", short_help="Show the schedules, and whether any needs attention.")
@flags.as_json
@flags.namespace
def status(as_json: bool) -> None:
    """Show each schedule with its last and its next backup. Exit with 2 if any needs attention.

    \b
    Example:
      roost backup status -n '*'
    """
    found = Client().get(route("backups", "status"))
    if as_json:
        print_json(found)
    elif found["HasRepository"] or found["Schedules"]:
        print_fields({"Location": found["Location"], "Problem": found["Error"]})
        _print_schedules(found)
    else:
        say("Nothing is backed up. `roost backup setup` begins that.", "yellow")
    troubles = (each["Trouble"] for each in found["Schedules"])
    if found["Error"] or any(troubles) or not found["HasRepository"]:
        raise click.exceptions.Exit(Outcome.UNPLACED)


def _print_schedules(found: Json) -> None:
    rows = [
        {
            "Of": each["Of"],
            "Schedule": each["Schedule"],
            "Keep": each["Keep"],
            "Last": ago(each["LastTime"]) if each["LastTime"] else "never",
            "Next": clock_time(each["NextTime"]) if each["NextTime"] else "",
            "Needs attention": each["Trouble"],
        }
        for each in found["Schedules"]
    ]
    print_section("Schedules", rows)
    _warn_of(text for each in found["Schedules"] for text in each["Omitted"])


def _warn_of(omitted: Iterable[str]) -> None:
    for text in dict.fromkeys(omitted):
        warn(printable(f"{text} is not backed up; a named volume would be"))


@backup.command("create", short_help="Back up the cluster, a stack, a job or a volume now.")
@click.option("--stack", metavar="NAME", help="Only this stack's volumes.")
@click.option("--job", metavar="JOB", help="Only this job's volumes.")
@click.option("--volume", metavar="NAME", shell_complete=complete_volume, help="Only this one.")
@flags.detach
@flags.namespace
def create(stack: str | None, job: str | None, volume: str | None, detach: bool) -> None:
    """Back up the whole cluster, with its snapshot and its volumes, or only some volumes.

    It is kept until you delete it. The exit status is 1 unless every volume is in it.

    \b
    Examples:
      roost backup create
      roost backup create --stack shop
    """
    if sum(each is not None for each in (stack, job, volume)) > 1:
        raise click.UsageError("give only one of --stack, --job and --volume")
    client, body = Client(), {"Kind": "cluster"}
    if stack is not None:
        body = {"Kind": "stack", "Name": pick_stack(client, stack)["Name"]}
    elif job is not None:
        body = {"Kind": "job", "Name": find_job(client, job)}
    elif volume is not None:
        body = {"Kind": "volume", "Name": find_volume(client, volume, None)["ID"]}
    id = client.put(route("backups"), body)["BackupID"]
    say(f"Backup {short(id)} has begun. `roost backup list` says when it is done.")
    if detach:
        return
    [taken] = _await(client, route("backups"), "ID", id, "Status", ("pending",))
    _print_backup(taken)
    if taken["Status"] != "done":
        raise Failure(printable(taken["Error"] or "some volumes are not in the backup"))
    say(f"Backup {short(id)} is done.", "green")


def _await(
    client: Client, path: str, key: str, id: str, field: str, unfinished: tuple[str, ...]
) -> list[Json]:
    """The rows with that id, once none is unfinished. It outlasts a change of leader."""
    index = 0

    def read() -> Json:
        nonlocal index
        listed, index = client.get_after(path, index, "5s", namespace="*")
        return {"Rows": [each for each in listed or () if each[key] == id]}

    for rows in (each["Rows"] for each in readings(read) if each):
        if not rows:
            break
        if all(each[field] not in unfinished for each in rows):
            return list(rows)
    raise Failure("the server no longer has it")


@backup.command("list", short_help="List the backups, or what is in one.")
@click.argument("id", required=False)
@click.option("--volume", metavar="NAME", help="Only those that hold this volume.")
@flags.as_json
@flags.namespace
def list_backups(id: str | None, volume: str | None, as_json: bool) -> None:
    """List the backups, oldest first, or the volumes in the backup ID.

    \b
    Examples:
      roost backup list --volume shop_data
      roost backup list 5f2c
    """
    found = _backups(Client(), volume)
    if id is not None:
        (print_json if as_json else _print_backup)(by_id("backup", id, found))
        return

    def row(each: Json) -> Json:
        return {
            "ID": short(each["ID"]),
            "Of": each["Of"],
            "Taken": clock_time(each["TakenTime"] or each["CreateTime"]),
            "Volumes": sum(not part["Error"] for part in each["Volumes"]),
            "Size": format_bytes(sum(part["SizeBytes"] for part in each["Volumes"])),
            "Status": each["Status"],
        }

    print_list(found, as_json, row, "There are no backups. `roost backup create` takes one.")


def _backups(client: Client, volume: str | None = None) -> list[Json]:
    found = client.get(route("backups")) or []
    return [
        each
        for each in found
        if volume is None or any(v["Name"] == volume and v["Snapshot"] for v in each["Volumes"])
    ]


def _print_backup(found: Json) -> None:
    if found["Volumes"]:
        print_table([_volume_row(each) for each in found["Volumes"]])
    _warn_of(found["Omitted"])


def _volume_row(volume: Json) -> Json:
    return {
        "Volume": volume["Name"],
        "Node": volume["NodeName"],
        "Size": "" if volume["Error"] else format_bytes(volume["SizeBytes"]),
        "Copy": f"failed: {volume['Error']}"
        if volume["Error"]
        else _CONSISTENCY[volume["Consistency"]],
    }


@backup.command("restore", short_help="Bring volumes back from a backup.")
@click.argument("id", required=False)
@click.option("--volume", metavar="NAME", help="Only this one. Without ID: from its newest backup.")
@click.option("--as", "new_name", metavar="NAME", help="Give the volume this name instead.")
@click.option("--to", metavar="NODE", shell_complete=complete_node, help="Default: where it was.")
@click.option("--replace", is_flag=True, help="Take the place of a volume that has the name.")
@flags.detach
@flags.namespace
def restore(
    id: str | None,
    volume: str | None,
    new_name: str | None,
    to: str | None,
    replace: bool,
    detach: bool,
) -> None:
    """Restore the volumes of the backup ID that are in this namespace; with -n '*', in all.

    Each is filled apart, so a restore that fails changes nothing. With --replace, the tasks then
    stop and start again on the restored volume. The replaced one is kept for at least a day.

    \b
    Examples:
      roost backup restore --volume shop_data --as shop_data_old
      roost backup restore 5f2c --volume shop_data --replace --to worker-4
    """
    if id is None and volume is None:
        raise click.UsageError("give the ID of a backup, or --volume")
    client = Client()
    found = _backups(client, None if id else volume)
    if not found:
        raise Failure(f"there is no backup{f' of {quoted(volume)}' if volume else ''}")
    chosen = found[-1] if id is None else by_id("backup", id, found)
    body = {"Volume": volume or "", "NewName": new_name or "", "Replace": replace}
    body["NodeID"] = "" if to is None else find_node(client, to)["ID"]
    request_id = _begin_restore(client, route("backup", chosen["ID"], "restore"), body)
    say(f"Restoring from backup {short(chosen['ID'])}, of {clock_time(chosen['TakenTime'])}.")
    if detach:
        return
    unfinished = "filling", "filled", "stopping"
    restores = route("backups", "restores")
    for each in _await(client, restores, "RequestID", request_id, "Stage", unfinished):
        if each["Stage"] == "failed":
            raise Failure(printable(f"nothing was restored: {each['Description']}"))
        say(printable(f"Volume {quoted(each['Name'])} is ready on {each['NodeName']}."), "green")


def _begin_restore(client: Client, path: str, body: Json) -> str:
    """After a snapshot, the server first waits for the nodes that it names."""
    give_up_at_s, has_said = time.monotonic() + _NODES_AWAITED_S, False
    while True:
        try:
            return str(client.put(path, body)["RequestID"])
        except Conflict as conflict:
            if "waits for nodes" not in conflict.message or time.monotonic() > give_up_at_s:
                raise
        if not has_said:
            say("Waiting for the nodes of the snapshot to connect, or to be given up.")
        has_said = True
        time.sleep(1)


@backup.command("snapshot", short_help="Save the cluster's snapshot from a backup in a file.")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--from", "id", metavar="ID", help="Default: the newest backup that is whole.")
def snapshot(file: Path, id: str | None) -> None:
    """Write the snapshot in a backup of the whole cluster to FILE, for `roost snapshot restore`.

    The file is not encrypted, and holds the cluster's secrets.

    \b
    Example:
      roost backup snapshot cluster.snap
    """
    client = Client()
    found = [each for each in _backups(client) if each["Kind"] == "cluster"]
    if not (whole := [each for each in found if each["Status"] == "done"]) and id is None:
        raise Failure("there is no whole backup of the cluster; name a partial one with --from")
    chosen = whole[-1] if id is None else by_id("backup", id, found)
    write_whole(file, client.stream(route("backup", chosen["ID"], "snapshot")))
    taken = f"backup {short(chosen['ID'])}, of {clock_time(chosen['TakenTime'])}"
    say(printable(f"Saved the snapshot of {taken}, to {file}."))


@backup.command("delete", short_help="Delete a backup from the repository.")
@click.argument("id")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@flags.namespace
def delete(id: str, yes: bool) -> None:
    """Delete the backup ID, or stop one that is under way.

    \b
    Example:
      roost backup delete 5f2c81d0
    """
    client = Client()
    found = by_id("backup", id, _backups(client))
    what = printable(f"backup {short(found['ID'])} of {found['Of']}")
    if not yes:
        confirm(f"Delete {what}?", f"add --yes to delete {what}")
    client.delete(route("backup", found["ID"]))
    say(f"The {what} is being deleted.")
