"""What the agent and the keeper say to each other: one JSON object a line, on a Unix socket.

A *run* is one start of one task. The agent names it, and never uses a name twice. The keeper
opens with Hello and the Status of every run that it knows, closed by Listed. It then sends a Status
at each change. Repeating any message but Signal does no harm.

A keeper outlives upgrades of the agent. So either side ignores fields that it does not know, a new
field needs a default, and any other change needs a new VERSION. So does a field that an older
keeper must not ignore, such as one that confines a task. Hello and Become are how a newer agent
replaces the keeper, so they must stay as they are.
"""

import json
import struct
import time
from typing import Any, Literal, NamedTuple, get_args

VERSION = 8
LOG_STAMP = struct.Struct("<Qq")  # An offset in a log, and when that byte came.
SOCKET_NAME = "socket"
EXEC_SOCKET_NAME = "exec-socket"  # `task_exec` tells what is said there.
CGROUP_PARENT = "roost"
INIT_ARGV = ("sleep", str(2**31 - 1))  # Process 1 of a container whose task is not.


def steady_ns() -> int:
    """The clock of deadlines. Nobody can set it, and it runs on while the machine sleeps."""
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME)


class Mount(NamedTuple):
    """Made in a container's bundle before the runtime is called."""

    place: str  # A name in the bundle.
    # "bind", whose source must lead through no link; "overlay"; "lasting-overlay", whose files a
    # later run will see; or a file system's.
    kind: str
    source: str
    options: list[str]  # Those of an overlay are its upper and work folders.


class Start(NamedTuple):
    run: str
    program: str
    argv: list[str]
    env: dict[str, str]
    work_dir: str
    log_prefix: str  # Output goes to PREFIX.stdout.N and PREFIX.stderr.N; if empty, nowhere.
    max_files: int
    max_file_bytes: int
    uid: int | None = None
    gids: list[int] | None = None  # The primary group first.
    # These three are the run's first Limit.
    deadline_ns: int | None = None
    signal: int = 0
    timeout_ns: int = 0
    netns: str = ""  # The file of a network namespace to join.
    files: dict[str, str] | None = None  # At each of these paths the run alone sees another file.
    container: dict[str, Any] | None = None  # An OCI config.json. `program` is then the runtime.
    init: str = ""  # The path of `sleep`, to be the container's process 1.
    mounts: list[Mount] | None = None
    relay: str = ""  # The path of `cat`, if the container has a terminal.
    holds_stdin: bool = False  # Reading it waits for ever, and does not meet its end.
    stops_main_alone: bool = False  # The main process then has to end the others in good order.


class Stop(NamedTuple):
    """Signals a run's processes, and kills all of them once `timeout_ns` has passed."""

    run: str
    signal: int
    timeout_ns: int


class Limit(NamedTuple):
    """A Stop that takes effect at `deadline_ns`, unless another Limit replaces it before then."""

    run: str
    deadline_ns: int | None
    signal: int
    timeout_ns: int


class Signal(NamedTuple):
    """Signals a run's main process alone, if it runs."""

    run: str
    signal: int


class Release(NamedTuple):
    """The agent has stored how this run ended, so the keeper may forget it."""

    run: str


class Become(NamedTuple):
    """Execute this keeper in place, which so stays the tasks' parent and hears of every exit.

    It is given further words: the descriptor of the lock, and those to close once it has adopted
    the runs.
    """

    argv: list[str]


class Hello(NamedTuple):
    version: int
    pid: int
    release: str = ""


class Listed(NamedTuple):
    runs: list[str]


class Status(NamedTuple):
    run: str
    # "failed": the program never ran. "ended": it did, and all of its processes are gone.
    state: Literal["starting", "running", "ended", "failed"]
    pid: int = 0
    started_ns: int = 0
    ended_ns: int = 0
    wait_status: int | None = None  # As from wait(2); None if it could not be known.
    earlier_boot: bool = False
    errno: int = 0
    error: str = ""
    expired: bool = False  # Its deadline came. If that was before its start, it never ran.
    out_of_memory: bool = False  # The kernel killed one of its processes for lack of memory.


Order = Start | Stop | Limit | Signal | Release | Become
Message = Order | Hello | Listed | Status

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    return json.dumps({"type": type(message).__name__, **message._asdict()}).encode() + b"\n"


def decode(line: bytes) -> Message:
    """Raises ValueError for anything but a message."""
    try:
        fields = json.loads(line)
        kind = _KINDS[fields["type"]]
        message: Message = kind(**{name: fields[name] for name in kind._fields if name in fields})
    except (KeyError, TypeError) as error:
        raise ValueError(f"not a message of version {VERSION}: {error!r}") from None
    return message


def times_name(log_name: str) -> str:
    """No pattern that finds logs, such as *.stdout.*, finds it too."""
    task, stream, number = log_name.rsplit(".", 2)
    return f".times-{task}-{stream[3:]}-{number}"
