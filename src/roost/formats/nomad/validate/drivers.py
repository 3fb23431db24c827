"""Rules for a task's `config`. That of a driver which no node offers is not looked into."""

from roost.formats.nomad.site import Site
from roost.formats.nomad.support import DRIVER_SUPPORT
from roost.formats.nomad.validate.images import check_image_config
from roost.formats.nomad.validate.text import check_argument
from roost.model.container.capabilities import EXEC_CAPABILITIES
from roost.model.job import Task
from roost.model.problem import did_you_mean, quoted


def check_config(task: Task, site: Site) -> None:
    if task.runs_image:
        check_image_config(task, site)
    known = DRIVER_SUPPORT.get(task.driver)
    if known is None:
        return
    for key in task.config:
        if key not in known:
            site.error(
                "config", f"is not a setting of {task.driver}{did_you_mean(key, known)}", key
            )
    if task.driver == "java":
        _check_java_program(task, site)
    elif task.config.get("command") in (None, ""):
        site.error("config", "is missing", "command")
    else:
        _check_text(site, task.config["command"], "command")
    _check_invocation(task, site)
    if task.driver == "raw_exec":
        _check_texts(site, task.config.get("denied_envvars"), "denied_envvars")
    else:
        _check_isolation(task, site)


def _check_java_program(task: Task, site: Site) -> None:
    given = [key for key in ("jar_path", "class", "class_path") if task.config.get(key)]
    for key in given:
        _check_text(site, task.config[key], key)
    _check_texts(site, task.config.get("jvm_options"), "jvm_options")
    if not {"jar_path", "class"}.intersection(given):
        site.error("config", 'needs a "jar_path" or a "class"')
    elif "class_path" in given and "class" not in given:
        site.warn("config", 'has no effect without "class", as in Java itself', "class_path")


def _check_isolation(task: Task, site: Site) -> None:
    for key in ("pid_mode", "ipc_mode"):
        if task.config.get(key) not in (None, "", "private", "host"):
            site.error("config", 'must be "private" or "host"', key)
    for key in ("cap_add", "cap_drop"):
        _check_texts(site, task.config.get(key), key)
    added = task.config.get("cap_add")
    for index, name in enumerate(added if isinstance(added, list) else ()):
        plain = name.lower().removeprefix("cap_") if isinstance(name, str) else "all"
        if plain not in ("all", *EXEC_CAPABILITIES) and "${" not in plain:
            granted = ", ".join(EXEC_CAPABILITIES)
            complaint = f"is {quoted(name)}; {task.driver} grants only {granted}"
            site.error("config", complaint, "cap_add", index)


def _check_invocation(task: Task, site: Site) -> None:
    args, work_dir = map(task.config.get, ("args", "work_dir"))
    _check_texts(site, args, "args")
    if work_dir is not None:
        _check_text(site, work_dir, "work_dir")
    if isinstance(work_dir, str) and work_dir and not work_dir.startswith(("/", "${")):
        site.error("config", f"is {quoted(work_dir)}; it must be an absolute path", "work_dir")


def _check_text(site: Site, value: object, *steps: str | int) -> None:
    if isinstance(value, str):
        check_argument(site, "config", value, *steps)
    else:
        site.error("config", "must be text", *steps)


def _check_texts(site: Site, values: object, key: str) -> None:
    if isinstance(values, list):
        for index, value in enumerate(values):
            _check_text(site, value, key, index)
    elif values is not None:
        site.error("config", "must be a list of text", key)
