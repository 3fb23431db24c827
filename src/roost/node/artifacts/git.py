"""Clones a repository with the `git` program.

Git gets network transports only, so neither a source nor a submodule can run a command or read the
node's own repositories. It runs no hook, and sees little of the agent's environment. A password
reaches it through its environment, and so is in no command line and no file of the clone.
"""

import asyncio
import base64
import os
import re
import shlex
import signal
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from roost.host.child_environment import PROXIES, child_environment
from roost.node.artifacts import ArtifactError
from roost.node.artifacts.budget import Budget
from roost.node.artifacts.source import Source
from roost.node.artifacts.tree import Entries, File, Folder, Symlink, Tree

# Git exits alike for every failure. These are its words for those that waiting does not mend.
_REFUSAL = re.compile(
    r"not found|not appear to be a git repository|repository not exported|invalid reference"
    r"|not our ref|couldn't find remote ref|reference is not a tree|unable to read tree"
    r"|authentication failed|could not read username|permission denied|returned error: 40[0134]"
    r"|verification failed|certificate problem|transport '\w+' not allowed",
    re.IGNORECASE,
)
_HELPER = """!f() { printf 'username=%s\\npassword=%s\\n' "$LOGIN_USER" "$LOGIN_PASSWORD"; }; f"""
_SIZE_CHECK_S = 1
_COMPLAINT_BYTES = 4096


async def clone(source: Source, insecure: bool, staging: Path, budget: Budget) -> Entries:
    ref, depth = source.options.get("ref", ""), source.options.get("depth") or "0"
    if ref.startswith("-"):
        raise ArtifactError(f"its ref {ref!r} is no branch, tag or commit")
    if not re.fullmatch("[0-9]{1,9}", depth):
        raise ArtifactError(f"its depth {depth!r} is no number of commits")
    shallow = [f"--depth={int(depth)}"] if int(depth) else []
    git = _Git(staging, _environment(source, insecure, staging), budget)
    git.clone.mkdir()
    if shallow and re.fullmatch("[0-9a-f]{40}", ref):
        await git.run("init", "--quiet")
        await git.run("remote", "add", "--", "origin", source.location)
        await git.run("fetch", "--quiet", *shallow, "origin", ref)
    else:
        branch = [f"--branch={ref}"] if shallow and ref else []
        await git.run("clone", "--quiet", *shallow, *branch, "--", source.location, ".")
    if ref:
        await git.run("checkout", "--quiet", ref, "--")
    if os.path.lexists(git.clone / ".gitmodules"):
        await git.run("submodule", "--quiet", "update", "--init", "--recursive", *shallow)
    return await budget.on_thread(git.entries)


class _Git:
    def __init__(self, staging: Path, environment: dict[str, str], budget: Budget) -> None:
        self.clone = staging / "clone"
        self._environment, self._budget = environment, budget

    async def run(self, *arguments: str) -> None:
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", *arguments),
                cwd=self.clone,
                env=self._environment,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                stderr=asyncio.subprocess.PIPE,
                start_new_session=True,
            )
        except FileNotFoundError:
            raise ArtifactError("the node has no git program") from None
        ended = asyncio.create_task(_last_words(process))
        try:
            while not (await asyncio.wait([ended], timeout=_SIZE_CHECK_S))[0]:
                await self._budget.on_thread(self._check_size)
        finally:
            if not ended.done():
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            complaint = await ended
        if process.returncode:
            transient = not _REFUSAL.search(complaint)
            raise ArtifactError(f"git {arguments[0]} failed: {complaint}", transient=transient)

    def entries(self) -> Entries:
        self._check_size()
        tree = Tree(self._budget)
        for path, status in self._walk():
            name = str(path.relative_to(self.clone))
            if stat.S_ISLNK(status.st_mode):
                tree.add(name, Symlink(str(path.readlink())))
            elif stat.S_ISDIR(status.st_mode):
                tree.add(name, Folder())
            else:
                tree.add(name, File(path, 0o755 if status.st_mode & stat.S_IXUSR else 0o644))
        return tree.entries

    def _check_size(self) -> None:
        size_bytes = 0
        for count, (_, status) in enumerate(self._walk(), 1):
            size_bytes += status.st_size
            self._budget.check_entries(count)
            self._budget.check_download(size_bytes)

    def _walk(self) -> Iterator[tuple[Path, os.stat_result]]:
        folders = [self.clone]
        while folders:
            with suppress(FileNotFoundError):  # Git may be at work.
                for path in folders.pop().iterdir():
                    status = path.lstat()
                    yield path, status
                    if stat.S_ISDIR(status.st_mode):
                        folders.append(path)


async def _last_words(process: asyncio.subprocess.Process) -> str:
    said = b""
    while process.stderr and (chunk := await process.stderr.read(_COMPLAINT_BYTES)):
        said = (said + chunk)[:_COMPLAINT_BYTES]
    await process.wait()
    # What the server says may echo the login, and a submodule's URL may hold one.
    lines = [each for each in said.decode(errors="replace").splitlines() if each.isprintable()]
    own = " ".join(each for each in lines if each and not each.startswith("remote:"))
    return re.sub(r"(?<=://)[^/\s]*@", "", own)[:400]


def _environment(source: Source, insecure: bool, staging: Path) -> dict[str, str]:
    environment = child_environment(*PROXIES, "GIT_SSL_CAINFO", "GIT_SSL_CAPATH")
    settings = {"core.hooksPath": os.devnull, "gc.auto": "0", "maintenance.auto": "false"}
    if insecure:
        settings["http.sslVerify"] = "false"
    if source.login:
        url = urlsplit(source.location)
        settings[f"credential.{url.scheme}://{url.netloc}.helper"] = _HELPER
        environment["LOGIN_USER"], environment["LOGIN_PASSWORD"] = source.login
    for number, (name, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
    ssh = ["ssh", "-o", "BatchMode=yes"]
    if key := source.options.get("sshkey"):
        ssh += ["-o", "IdentitiesOnly=yes", "-i", str(_key_file(key, staging))]
    return environment | {
        "HOME": str(staging),
        "LC_ALL": "C",
        "GIT_ALLOW_PROTOCOL": "http:https:ssh:git",
        "GIT_CONFIG_COUNT": str(len(settings)),
        "GIT_SSH_COMMAND": shlex.join(ssh),
        "GIT_TEMPLATE_DIR": "",
        "GIT_TERMINAL_PROMPT": "0",
    }


def _key_file(encoded: str, staging: Path) -> Path:
    try:
        key = base64.b64decode("".join(encoded.split()), validate=True)
    except ValueError:
        raise ArtifactError("its sshkey is not in base64") from None
    path = staging / "key"
    path.touch(0o600)
    path.write_bytes(key.rstrip() + b"\n")
    return path
