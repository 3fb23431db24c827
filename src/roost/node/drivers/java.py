"""Runs a jar or a class with the node's Java, in a container like that of `exec`.

Java is described from its `release` file, since starting it would hold up every start of a node.
"""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import msgspec

from roost.model.job import Task
from roost.model.node import DriverStatus
from roost.node.drivers.driver import Account, Command, Setup, View
from roost.node.drivers.exec import Exec
from roost.node.drivers.runtime import NoRuntime, Runtime
from roost.node.drivers.settings import Settings

_OWN_SETTINGS = ("jar_path", "class", "class_path", "jvm_options", "args")
_EXEC_SETTINGS = ("work_dir", "pid_mode", "ipc_mode", "cap_add", "cap_drop")
_RELEASE_LINE = re.compile(r'^(\w+)="(.*)"$', re.MULTILINE)


class Java:
    def __init__(self, runtime: Runtime | NoRuntime, data_dir: Path, search_path: str) -> None:
        found = shutil.which("java", path=search_path)
        self._program = Path(found).resolve() if found else None
        home = _home(self._program) if self._program else None
        self._attributes = _attributes(home) if home else {}
        self._exec = Exec(runtime, data_dir, more_folders=[home] if home else [])

    def status(self) -> DriverStatus:
        if self._program is None:
            return DriverStatus(False, False, "unavailable: java is not installed")
        status = self._exec.status()
        attributes = self._attributes if status.detected else {}
        return msgspec.structs.replace(status, attributes=attributes)

    def account(self, user: str) -> Account:
        return self._exec.account(user)

    def view(self, task: Task, on_node: View) -> View:
        return self._exec.view(task, on_node)

    def command(self, setup: Setup) -> Command:
        task = setup.task
        config = {name: task.config[name] for name in _EXEC_SETTINGS if name in task.config}
        config |= {"command": str(self._program), "args": _arguments(setup)}
        return self._exec.command(replace(setup, task=msgspec.structs.replace(task, config=config)))


def _arguments(setup: Setup) -> list[str]:
    settings = Settings(setup.task, _OWN_SETTINGS + _EXEC_SETTINGS)
    jar, main, class_path = (
        settings.required(name) if setup.task.config.get(name) else ""
        for name in ("jar_path", "class", "class_path")
    )
    if jar and not jar.startswith("/") and os.path.lexists(setup.on_node.folders.local / jar):
        jar = f"/local/{jar}"  # Where an artifact goes unless told otherwise.
    if main:
        places = os.pathsep.join(filter(None, (jar, class_path)))
        program = ["-cp", places, main] if places else [main]
    elif jar:
        program = ["-jar", jar]
    else:
        raise settings.invalid('needs a "jar_path" or a "class"')
    return [*settings.texts("jvm_options"), *program, *settings.texts("args")]


def _home(program: Path) -> Path | None:
    """The program is HOME/bin/java, or up to Java 8 HOME/jre/bin/java."""
    return next((each for each in program.parents[1:3] if (each / "release").is_file()), None)


def _attributes(home: Path) -> dict[str, str]:
    try:
        release = dict(_RELEASE_LINE.findall((home / "release").read_text(errors="replace")))
    except OSError:
        return {}
    version = release.get("JAVA_VERSION", "")
    build = f"(build {release.get('JAVA_RUNTIME_VERSION', version)})"
    product = "Java(TM) SE" if release.get("BUILD_TYPE") == "commercial" else "OpenJDK"
    return {
        "driver.java.version": version,
        "driver.java.runtime": f"{product} Runtime Environment {build}",
        "driver.java.vm": f"{product} {release.get('JVM_VARIANT', 'Hotspot')} VM {build}",
    }
