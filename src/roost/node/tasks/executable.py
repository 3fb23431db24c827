"""Makes a task's command executable, as Nomad does: a download or a template arrives without that.

Nomad changes any file that a job names. Roost changes only the allocation's own. The agent may be
root and the folders are the task's, so no link is followed, and no hard link is changed.
"""

import os
import stat
from contextlib import ExitStack, suppress
from pathlib import Path

from roost.node.tasks.folders import TaskFolders, opened_folder


def make_executable(program: Path, folders: TaskFolders, uid: int | None) -> None:
    """For the user `uid`, or the agent's. If it cannot, running the program gives the error."""
    allocation, program = folders.task.parent, Path(os.path.normpath(program))
    if allocation not in program.parents:
        return
    *parents, name = program.relative_to(allocation).parts
    with suppress(OSError), ExitStack() as stack:
        folder = stack.enter_context(opened_folder(allocation))
        for each in parents:
            folder = stack.enter_context(opened_folder(each, folder))
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        stack.callback(os.close, file)
        found = os.fstat(file)
        if stat.S_ISREG(found.st_mode) and found.st_nlink == 1:
            is_owner = found.st_uid == (os.geteuid() if uid is None else uid)
            mode = found.st_mode & 0o777 | (0o500 if is_owner else 0o555)
            os.fchmod(file, mode | (mode & 0o044) >> 2)  # Whoever may read it may run it.
