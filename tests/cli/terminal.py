"""Run `roost` as a user does: a real process, with an environment of the test's own."""

import contextlib
import json
import os
import pty
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.conformance.cluster import ROOST, check_isolation, end_processes_in, wait

REPOSITORY = Path(__file__).parents[2]
EXAMPLES = REPOSITORY / "examples"


@dataclass
class Printed:
    out: str
    err: str


class Terminal:
    """Knows of no cluster but the one in `variables`, and keeps its files in `home`."""

    def __init__(self, home, **variables):
        self.home = home
        self.temporary = home / "tmp"
        self.temporary.mkdir(exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ROOST_", "NOMAD_"))}
        own = {"XDG_STATE_HOME": str(home / "state"), "TMPDIR": str(self.temporary)}
        own["XDG_CONFIG_HOME"] = str(home / "config")
        self.env = inherited | own | variables

    def with_env(self, **variables):
        return Terminal(self.home, **self.env | variables)

    def __call__(self, *args, stdin="", exits=0):
        done = subprocess.run(
            [*ROOST, *map(str, args)],
            input=stdin,
            env=self.env,
            cwd=self.home,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert done.returncode == exits, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return Printed(done.stdout, done.stderr)

    def run(self, hcl, *flags, exits=0):
        return self("job", "run", *flags, "-", stdin=hcl, exits=exits)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).out)

    @contextlib.contextmanager
    def background(self, *args):
        check_isolation()
        command = Background([*ROOST, *map(str, args)], self.env, self.home)
        try:
            yield command
        finally:
            if command.process.poll() is None:
                command.process.terminate()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    command.process.wait(20)
                command.process.kill()
                command.process.wait()

    def on_screen(self, *args, typed=""):
        """The exit status and all that was sent to a real terminal."""
        screen, device = pty.openpty()
        env = self.env | {"TERM": "xterm", "COLUMNS": "120"}
        streams = {"stdin": device, "stdout": device, "stderr": device}
        with subprocess.Popen([*ROOST, *map(str, args)], env=env, **streams) as process:
            os.close(device)
            os.write(screen, typed.encode())
            sent = b""
            with contextlib.suppress(OSError):  # Linux reports the end as an error.
                while chunk := os.read(screen, 4096):
                    sent += chunk
            os.close(screen)
        return process.returncode, sent.decode()

    def close(self):
        end_processes_in(self.temporary)


class Background:
    def __init__(self, argv, env, folder):
        self.log = folder / f"{os.urandom(4).hex()}.log"
        # A shell has what it starts with & ignore Ctrl-C, and every descendant inherits that.
        argv = ["env", "--default-signal=INT", *argv]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                argv, env=env, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    @property
    def printed(self):
        return self.log.read_text()

    def prints(self, pattern):
        """Wait until `pattern` is in what it has printed, and return the match."""

        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.printed)
            assert match or not has_ended, f"it ended without {pattern!r}:\n{self.printed}"
            return match

        return wait(found, repr(pattern))

    def exits(self, status):
        assert self.process.wait(60) == status, self.printed
        assert "Traceback" not in self.printed, self.printed
