"""Saves this machine's cluster for root and for the user who ran `sudo`, and forgets it again."""

import contextlib
import os
import pwd
import re
import socket
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from roost.cli.cluster import Cluster, clusters_file
from roost.cli.command import Failure
from roost.cli.output import say, warn
from roost.cli.saved_clusters import FILE, SavedClusters, changing
from roost.model.problem import quoted


def save_cluster(cluster: Cluster, name: str | None) -> None:
    authority_pem = cluster.ca_file.read_text() if cluster.ca_file else ""

    def save(user: str, path: Path) -> None:
        with changing(path) as saved:
            chosen = name_for(cluster, name, saved)
            kept = saved.by_name.get(chosen, cluster)
            saved.put(chosen, kept.address, cluster.token, authority_pem)
        ending = "" if saved.current == chosen else f" Choose it with `roost cluster use {chosen}`."
        say(f"Saved the cluster as {quoted(chosen)} for {user}.{ending}")

    _for_each_user(save)


def name_for(cluster: Cluster, wanted: str | None, saved: SavedClusters) -> str:
    """The one that it has already, or a free one."""
    same = [each for each, kept in saved.by_name.items() if kept.token == cluster.token]
    if same and wanted in (None, *same):
        return wanted or same[0]
    stem = wanted or re.sub(r"[^A-Za-z0-9-].*", "", socket.gethostname())[:50] or "local"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(each for each in names if each not in saved.by_name)


def forget_cluster(cluster: Cluster) -> None:
    def forget(user: str, path: Path) -> None:
        if not path.exists():
            return
        with changing(path) as saved:
            for name, each in list(saved.by_name.items()):
                if (each.address, each.token) == (cluster.address, cluster.token):
                    saved.remove(name)
                    say(f"Forgot the cluster {quoted(name)} for {user}.")

    _for_each_user(forget)


def _for_each_user(change: Callable[[str, Path], None]) -> None:
    """A home folder that cannot be written is no reason to fail."""
    root, caller = pwd.getpwuid(0), _sudo_user()
    # Any XDG_CONFIG_HOME that has come through `sudo` is the caller's.
    places = [(root, Path(root.pw_dir, ".config", FILE) if caller else clusters_file())]
    places += [(caller, clusters_file(caller.pw_dir))] if caller else []
    for user, path in places:
        try:
            with _acting_as(user):
                change(user.pw_name, path)
        except (OSError, Failure) as error:
            warn(f"the saved clusters of {user.pw_name} stay as they were: {error}")


def _sudo_user() -> pwd.struct_passwd | None:
    with contextlib.suppress(KeyError, ValueError):
        user = pwd.getpwuid(int(os.environ["SUDO_UID"]))
        return user if user.pw_uid else None
    return None


@contextlib.contextmanager
def _acting_as(user: pwd.struct_passwd) -> Iterator[None]:
    """So that the files are the user's, and no link in a home folder leads root astray."""
    group, groups = os.getegid(), os.getgroups()
    try:
        os.initgroups(user.pw_name, user.pw_gid)
        os.setegid(user.pw_gid)
        os.seteuid(user.pw_uid)
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)
        os.setgroups(groups)
