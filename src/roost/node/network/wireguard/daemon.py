"""wireguard-go, through its control socket (https://www.wireguard.com/xplatform/).

It is no child of the agent's, and so outlives it as tasks do. It exits when its socket or its
device is deleted.
"""

import base64
import os
import socket
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from roost.host.child_environment import child_environment
from roost.host.programs import program
from roost.node.network.wireguard.control import KEEPALIVE_S, Endpoint, PeerState
from roost.node.network.wireguard.support import DAEMON

_SOCKETS = Path("/var/run/wireguard")
_PATIENCE_S = 10


class Daemon:
    def __init__(self, name: str) -> None:
        self._name, self._socket = name, _SOCKETS / f"{name}.sock"

    def start(self, folder: Path) -> None:
        """Returns once it has made its device in this thread's namespace."""
        try:
            done = subprocess.run(
                [program(DAEMON) or DAEMON, self._name],
                cwd=folder,
                env=child_environment(),
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                start_new_session=True,
                timeout=_PATIENCE_S,
            )
        except subprocess.TimeoutExpired:
            raise OSError(f"{DAEMON} did not start in {_PATIENCE_S} s") from None
        if done.returncode:
            complaint = (done.stdout or done.stderr).strip().rpartition("\n")[2]
            raise OSError(f"{DAEMON} failed: {complaint}")
        self.peers()  # Until it answers, it may yet give the device an MTU of its own.

    def stop(self) -> None:
        """Waits for its exit, since on the way it would delete a successor's socket."""
        with suppress(OSError), self._connected() as line:
            _exchange(line, ["set=1"])  # Once it has taken the connection, only its exit ends it.
            self._socket.unlink()
            line.recv(1)
        with suppress(OSError):  # One that was killed has left it behind.
            self._socket.unlink()

    def peers(self) -> dict[str, PeerState]:
        with self._connected() as line:
            answer = _exchange(line, ["get=1"])
        found, key = {}, ""
        for name, value in answer:
            if name == "public_key":
                key = base64.b64encode(bytes.fromhex(value)).decode()
                found[key] = PeerState("", None)
            elif name == "endpoint":
                host, _, port = value.rpartition(":")
                found[key] = found[key]._replace(endpoint=Endpoint(host, int(port)))
            elif name == "allowed_ip":
                found[key] = found[key]._replace(address=value.partition("/")[0])
            elif name == "last_handshake_time_sec":
                found[key] = found[key]._replace(handshake_s=int(value))
        return found

    def listen(self, private_key: str, port: int) -> None:
        with self._connected() as line:
            settings = [f"private_key={_in_hex(private_key)}"]
            if ("listen_port", str(port)) not in _exchange(line, ["get=1"]):  # It would bind anew.
                settings.append(f"listen_port={port}")
            _exchange(line, ["set=1", *settings])

    def change(self, removed: Collection[str], put: Mapping[str, PeerState]) -> None:
        settings = ["set=1"]
        for key in removed:
            settings += [f"public_key={_in_hex(key)}", "remove=true"]
        for key, (address, endpoint, _) in put.items():
            settings += [f"public_key={_in_hex(key)}", "replace_allowed_ips=true"]
            settings += [f"allowed_ip={address}/32", f"persistent_keepalive_interval={KEEPALIVE_S}"]
            settings += [f"endpoint={endpoint.host}:{endpoint.port}"] if endpoint else []
        with self._connected() as line:
            _exchange(line, settings)

    @contextmanager
    def _connected(self) -> Iterator[socket.socket]:
        try:
            with socket.socket(socket.AF_UNIX) as line:
                line.settimeout(_PATIENCE_S)
                line.connect(str(self._socket))
                yield line
        except (FileNotFoundError, ConnectionError, TimeoutError):
            raise OSError(f"{DAEMON} does not answer at {self._socket}") from None


def _exchange(line: socket.socket, request: Iterable[str]) -> list[tuple[str, str]]:
    line.sendall("".join(f"{each}\n" for each in (*request, "")).encode())
    answer = bytearray()
    while not answer.endswith(b"\n\n"):
        if not (more := line.recv(2**16)):
            raise ConnectionResetError
        answer += more
    *settings, (_, code) = (each.partition("=")[::2] for each in answer.decode().split())
    if number := abs(int(code)):
        raise OSError(number, f"{DAEMON} refuses a setting: {os.strerror(number)}")
    return settings


def _in_hex(key: str) -> str:
    return base64.b64decode(key).hex()
