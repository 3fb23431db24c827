"""Carries out `roost uninstall`. A unit goes last, so one that is cut off can be repeated."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

from roost.cli.command import Failure
from roost.cli.install import ports, systemd
from roost.cli.install.plan import has_state
from roost.cli.install.services import (
    DATA_FOLDER,
    NODE,
    SERVER,
    SERVER_USER,
    SETTINGS_FOLDER,
    SYSUSERS_FILE,
)
from roost.cli.install.settings import Settings
from roost.cli.install.users import forget_cluster
from roost.cli.lookup import confirm
from roost.cli.output import say, warn
from roost.host.programs import run
from roost.server.managed.folder import StoreFolder

_GRACE_S = 30
_NEWS_S = 5  # A server takes this long to note that one was removed.


def remove(roles: tuple[str, ...], *, delete_data: bool, force: bool, ask: bool) -> None:
    chosen = [Settings(service) for service in (NODE, SERVER) if service.role in roles]
    present = [each for each in chosen if _is_present(each, delete_data)]
    if not present:
        say("There is nothing to remove.")
        return
    if present[-1].service == SERVER and not force:
        _check_is_dispensable(present[-1])
    if ask:
        harm = " and ".join(_harm(each, delete_data) for each in present)
        confirm(f"This {harm}. Go on?", f"this {harm}; add --yes to do it")
    for settings in present:
        _remove_service(settings)
        if delete_data:
            _forget(settings)
        else:
            say(f"{settings.data_dir} and {settings.path} stay; --delete-data removes them.")


def _is_present(settings: Settings, delete_data: bool) -> bool:
    has_data = settings.path.exists() or settings.data_dir.exists()
    return settings.service.unit_file.exists() or (delete_data and has_data)


def _harm(settings: Settings, delete_data: bool) -> str:
    if settings.service == NODE:
        return "stops the node's tasks" + ", deletes its volumes" * delete_data
    return "deletes the server's state" if delete_data else "stops the server"


def _check_is_dispensable(server: Settings) -> None:
    give_up_s = time.monotonic() + _NEWS_S
    while (kept := StoreFolder(server.data_dir).read()) and kept.state == "member":
        if len(kept.peers) < 2:
            return
        if time.monotonic() > give_up_s:
            raise Failure(
                "the other servers count on this one for their quorum; first run `roost server "
                f"remove {server.get('advertise') or 'NAME'}`, or add --force"
            )
        time.sleep(0.2)


def _remove_service(settings: Settings) -> None:
    service = settings.service
    if is_installed := service.unit_file.exists():
        systemd.systemctl("disable", "--no-reload", service.unit)
        systemd.stop(service.unit)
    if service == NODE:
        for line in stop_tasks(settings):
            say(line)
    ports.close_ports(service)
    if is_installed:
        service.unit_file.unlink(missing_ok=True)
        systemd.systemctl("daemon-reload")
        say(f"Removed {service.unit}.")


def stop_tasks(node: Settings) -> list[str]:
    from roost.node.network.reset import reset_node  # Slow, and `roost install` seldom needs it.

    return reset_node(node.data_dir, _GRACE_S) if (node.data_dir / "node.db").exists() else []


def _forget(settings: Settings) -> None:
    cluster = settings.local_cluster() if settings.service == SERVER else None
    if remove_data(settings):
        say(f"Deleted {settings.data_dir}.")
        if cluster:
            forget_cluster(cluster)
            remove_user(settings)
    for path in settings.path, settings.path.with_suffix(".env"):
        path.unlink(missing_ok=True)
    _remove_if_empty(SETTINGS_FOLDER)


def remove_data(settings: Settings) -> bool:
    """Returns whether it is gone. A folder or a disk of the operator's may hold other things."""
    folder = settings.data_dir
    if folder != settings.service.usual_data_dir or folder.is_symlink():
        warn(f"{folder} stays, since you chose that place; delete it yourself")
        return False
    mounts = (Path(each.mountpoint) for each in psutil.disk_partitions(all=True))
    if mount := next((each for each in mounts if each.is_relative_to(folder.resolve())), None):
        warn(f"{folder} stays, since {mount} is a mount point; delete it yourself")
        return False
    with suppress(FileNotFoundError):
        shutil.rmtree(folder)
    _remove_if_empty(DATA_FOLDER)
    return True


def remove_user(server: Settings) -> None:
    """Not while it owns data, which would fall to the next user who gets its number."""
    if not has_state(server):
        SYSUSERS_FILE.unlink(missing_ok=True)
        with suppress(OSError):  # It is gone already, or the operator has another use for it.
            run("userdel", SERVER_USER)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
