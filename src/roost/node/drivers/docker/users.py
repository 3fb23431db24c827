"""Whom a container runs as. Names are those of the image's own passwd and group files."""

from collections.abc import Sequence
from pathlib import Path

from roost.model.problem import quoted
from roost.node.drivers.docker.image_files import read_table
from roost.node.drivers.driver import Account, CannotStart

_HIGHEST_ID = 2**31 - 1


def image_account(root: Path, user: str, more_groups: Sequence[str] = ()) -> Account:
    """`user` is USER or USER:GROUP, each a name or a number. A number need not be listed."""
    name, _, group = user.partition(":")
    name = name or "0"
    users = [row for row in read_table(root, "/etc/passwd") if row[5:] and _are_ids(*row[2:4])]
    groups = [row for row in read_table(root, "/etc/group") if row[2:] and _are_ids(row[2])]
    entry = _entry(users, name, "user")
    uid, gid, home = (int(entry[2]), int(entry[3]), entry[5]) if entry else (_id(name), 0, "/")
    if group:
        gids = [_group_id(groups, group)]
    else:
        joined = (row for row in groups if entry and row[3:] and entry[0] in row[3].split(","))
        gids = [gid, *(int(row[2]) for row in joined)]
    gids += (_group_id(groups, each) for each in more_groups)
    return Account(entry[0] if entry else name, home or "/", uid, list(dict.fromkeys(gids)))


def _group_id(groups: list[list[str]], name: str) -> int:
    entry = _entry(groups, name, "group")
    return int(entry[2]) if entry else _id(name)


def _entry(rows: list[list[str]], name: str, kind: str) -> list[str] | None:
    if _are_ids(name):
        return next((row for row in rows if int(row[2]) == int(name)), None)
    entry = next((row for row in rows if row[0] == name), None)
    if entry is None and name != "root":  # Even an image with no such files has a root.
        raise CannotStart("Driver Failure", f"The image has no {kind} {quoted(name)}")
    return entry


def _id(name: str) -> int:
    return 0 if name == "root" else int(name)


def _are_ids(*words: str) -> bool:
    return all(w.isascii() and w.isdigit() and len(w) < 11 and int(w) <= _HIGHEST_ID for w in words)
