"""An allocation's files."""

import stat

from roost.api.views import Json
from roost.api.views.times import timestamp
from roost.model.messages import FileInfo


def file_view(file: FileInfo) -> Json:
    return {
        "Name": file.name,
        "IsDir": stat.S_ISDIR(file.mode),
        "Size": file.size_bytes,
        "FileMode": _mode_text(file.mode),
        "ModTime": timestamp(file.modified_ns),
    }


def _mode_text(mode: int) -> str:
    """As Go writes it: a letter for each special trait, and then the nine permissions."""
    traits = {
        "d": stat.S_ISDIR(mode),
        "L": stat.S_ISLNK(mode),
        "D": stat.S_ISBLK(mode) or stat.S_ISCHR(mode),
        "p": stat.S_ISFIFO(mode),
        "S": stat.S_ISSOCK(mode),
        "u": mode & stat.S_ISUID,
        "g": mode & stat.S_ISGID,
        "c": stat.S_ISCHR(mode),
        "t": mode & stat.S_ISVTX,
    }
    letters = "".join(letter for letter, has in traits.items() if has)
    return (letters or "-") + stat.filemode(mode & 0o777)[1:]
