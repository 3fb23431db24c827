"""One member of etcd, as a child that ends with the server.

It is set up by environment variables, of which a release ignores those that it does not know.
"""

import asyncio
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from roost import syscalls
from roost.host.child_environment import child_environment
from roost.host.errors import StartupError
from roost.journal.contract import JournalError
from roost.journal.etcd import members
from roost.journal.etcd.client import Client
from roost.journal.etcd.config import EtcdConfig
from roost.server.managed import addresses, certificates
from roost.server.managed.folder import Membership, StoreFolder

OLDEST = (3, 4)  # The first with learners.
QUOTA_BYTES = 8 * 2**30

_VERSION_S = 20
_START_S = 60
_STOP_S = 10
_POLL_S = 0.02
_MOST_LOG_BYTES = 4 * 2**20
_TAIL_BYTES = 2**14
_REMOVED = "permanently removed from the cluster"
_INSTALL = "install etcd 3.4 or later, as `apt install etcd-server` does"
_SETTINGS = {
    "LOGGER": "zap",
    "LOG_LEVEL": "warn",
    "PRE_VOTE": "true",  # A member that comes back unseats no leader.
    "SNAPSHOT_COUNT": "10000",  # As many entries stay in memory, and the default is ten times this.
    "QUOTA_BACKEND_BYTES": str(QUOTA_BYTES),
    # etcd's check refuses every change for 5 s after a start, and any new member while one is
    # dead. `protocol.quorum` judges removals, and a member gets its vote only when it is up.
    "STRICT_RECONFIG_CHECK": "false",
    "CLIENT_CERT_AUTH": "true",
    "PEER_CLIENT_CERT_AUTH": "true",
}


async def installed_version() -> tuple[int, int]:
    """Raises StartupError unless that etcd will do."""
    program = shutil.which("etcd")
    if program is None:
        raise StartupError(f"several servers need the program etcd, which is missing; {_INSTALL}")
    try:
        said = await asyncio.to_thread(_version_text, program)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise StartupError(f"cannot run {program}: {addresses.cause_of(error)}") from None
    found = re.search(rb"etcd Version: (\d+)\.(\d+)", said)
    if found is None:
        raise StartupError(f"{program} --version names no version of etcd; {_INSTALL}")
    if (version := (int(found[1]), int(found[2]))) < OLDEST:
        raise StartupError(
            f"{program} is etcd {version[0]}.{version[1]}, which cannot add a member safely; "
            "put etcd 3.4 or later, from its own releases, before it on PATH"
        )
    return version


def _version_text(program: str) -> bytes:
    argv, env = [program, "--version"], _environment({})
    return subprocess.run(argv, capture_output=True, env=env, timeout=_VERSION_S).stdout


class EtcdProcess:
    """Its client port is on loopback, and is the same each time that it is started."""

    def __init__(
        self,
        folder: StoreFolder,
        membership: Membership,
        name: str,
        listen_ip: str,
        version: tuple[int, int],
    ) -> None:
        host, port = addresses.split(membership.peer)
        addresses.check_free(listen_ip, port)
        certificates.certify(folder, host)
        local = addresses.free_local_address()
        self.config = EtcdConfig(
            endpoints=(local,),
            tls=True,
            ca_file=folder.authority,
            cert_file=folder.certificate,
            key_file=folder.key,
            is_managed=True,
        )
        self.client = Client(self.config)
        self.log = folder.etcd_log
        self._child: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        known = {id: peer for id, peer in membership.peers.items() if peer != membership.peer}
        # A peer is known by its certificate. Its packets may come from any of its addresses.
        any_source = "PEER_SKIP_CLIENT_SAN_VERIFICATION"
        self._settings = _SETTINGS | {
            any_source if version >= (3, 6) else f"EXPERIMENTAL_{any_source}": "true",
            "NAME": name,
            "DATA_DIR": str(folder.etcd_data),
            "LISTEN_CLIENT_URLS": f"https://{local}",
            "ADVERTISE_CLIENT_URLS": f"https://{local}",
            "LISTEN_PEER_URLS": members.peer_url(addresses.joined(listen_ip, port)),
            # These count only while it has no data.
            "INITIAL_ADVERTISE_PEER_URLS": members.peer_url(membership.peer),
            "INITIAL_CLUSTER": ",".join(
                f"{each}={members.peer_url(peer)}"
                for each, peer in (known | {name: membership.peer}).items()
            ),
            "INITIAL_CLUSTER_STATE": "existing" if membership.member_id else "new",
            "INITIAL_CLUSTER_TOKEN": os.urandom(16).hex(),
        }
        for side in ("", "PEER_"):
            self._settings |= {
                f"{side}TRUSTED_CA_FILE": str(folder.authority),
                f"{side}CERT_FILE": str(folder.certificate),
                f"{side}KEY_FILE": str(folder.key),
            }

    @property
    def is_running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    @property
    def was_removed(self) -> bool:
        """Whether it ended because its cluster has dropped it."""
        return not self.is_running and _REMOVED in self._log_tail()

    @property
    def failure(self) -> str:
        status = self._child.returncode if self._child else 0
        how = f"by signal {-status}" if status < 0 else f"with status {status}"
        return f"this server's etcd has ended {how}, and {self.log} may say why"

    def start(self, forced_from: Path | None = None) -> None:
        """With `forced_from`, it runs on that data as if it had been the only member."""
        forced = {"DATA_DIR": str(forced_from), "FORCE_NEW_CLUSTER": "true"} if forced_from else {}
        try:
            with self.log.open("ab") as log:
                self._log_start = log.tell()
                self._child = subprocess.Popen(
                    ["etcd"],
                    env=_environment(self._settings | forced),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # The server still needs it after a Ctrl-C.
                    preexec_fn=partial(_end_with, os.getpid()),
                )
        except OSError as error:
            raise StartupError(f"cannot start etcd: {error.filename}: {error.strerror}") from None

    async def status(self) -> members.Status | None:
        """None while it has no leader. Raises StartupError if it has ended."""
        if not self.is_running:
            raise StartupError(self.failure)
        with suppress(JournalError):
            if (status := await members.status(self.client)).has_leader:
                return status
        return None

    async def until_ready(self) -> members.Status:
        give_up_s = time.monotonic() + _START_S
        while not (status := await self.status()):
            if time.monotonic() > give_up_s:
                raise StartupError(f"etcd was not ready in {_START_S} s; {self.log} may say why")
            await asyncio.sleep(_POLL_S)
        return status

    def trim_log(self) -> None:
        """While a peer is dead, etcd says so every few seconds."""
        with suppress(OSError):
            if self.log.stat().st_size > _MOST_LOG_BYTES:
                shutil.copyfile(self.log, self.log.with_suffix(".log.1"))
                os.truncate(self.log, 0)
                self._log_start = 0

    async def close(self) -> None:
        """If it leads etcd, it first hands that over."""
        if child := self._child:
            try:
                child.terminate()
                give_up_s = time.monotonic() + _STOP_S
                await self.client.close()
                while child.poll() is None and time.monotonic() < give_up_s:
                    await asyncio.sleep(_POLL_S)
            finally:
                child.kill()
                child.wait()

    def _log_tail(self) -> str:
        with suppress(OSError), self.log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
            return log.read().decode(errors="replace")
        return ""


def _environment(settings: dict[str, str]) -> dict[str, str]:
    own = {f"ETCD_{name}": value for name, value in settings.items()}
    if os.uname().machine == "aarch64":  # etcd 3.4 does not start there without it.
        own["ETCD_UNSUPPORTED_ARCH"] = "arm64"
    return child_environment("ETCD_UNSUPPORTED_ARCH") | own


def _end_with(parent: int) -> None:
    syscalls.end_with_parent(signal.SIGKILL)
    if os.getppid() != parent:  # It died before that call.
        os._exit(1)
