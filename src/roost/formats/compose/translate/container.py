"""A service's image, process and privileges, as settings of the `docker` driver."""

import re
import signal
from typing import Any

from roost.formats.compose.translate import placeholders
from roost.formats.compose.translate.builds import built_name, check_build
from roost.formats.compose.translate.part import Part
from roost.formats.compose.translate.resources import limit_settings
from roost.model.container.settings import HOOKS
from roost.model.job import Template

# Compose's keys whose values the driver takes as they are, and its names for them.
SETTINGS = {
    "image": "image",
    "platform": "platform",
    "entrypoint": "entrypoint",
    "command": "args",
    "working_dir": "work_dir",
    "init": "init",
    "read_only": "readonly_rootfs",
    "privileged": "privileged",
    "cap_add": "cap_add",
    "cap_drop": "cap_drop",
    "security_opt": "security_opt",
    "cpuset": "cpuset_cpus",
    "extra_hosts": "extra_hosts",
    "group_add": "group_add",
    "sysctls": "sysctl",
    "tmpfs": "tmpfs",
    "stdin_open": "interactive",
    "tty": "tty",
}
_NAMESPACES = {"pid": "pid_mode", "ipc": "ipc_mode", "uts": "uts_mode", "cgroup": "cgroupns"}
_CHECK_KEYS = ("test", "interval", "timeout", "retries", "start_period", "start_interval")
_GAP_IN_NAME = re.compile(r"^[/:@]|/[:@]|[/:@]$")
_RENDERABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_./]*")


def container_settings(service: Part) -> dict[str, Any]:
    _check_image(service)
    settings = {name: service[key].value for key, name in SETTINGS.items()}
    settings |= {
        "image": service["image"].text or built_name(service),
        "force_pull": _pulls_always(service["pull_policy"]),
        "oom_score_adj": _oom_score(service["oom_score_adj"]),
        "ulimit": {each.name: _ulimit(each) for each in service["ulimits"]},
        "devices": [_device(each) for each in service["devices"]],
        "shm_size": service["shm_size"].count(),
        "healthcheck": _healthcheck(service["healthcheck"]),
        **{name: [each.gives(_hook(each)) for each in service[name]] for name in HOOKS},
        **{name: _namespace(service[key]) for key, name in _NAMESPACES.items()},
        **limit_settings(service),
    }
    if service["entrypoint"].value == []:
        settings["entrypoint"] = [""]  # Docker's way to say "not the image's".
    return {name: placeholders.literal_config(value) for name, value in settings.items() if value}


def _check_image(service: Part) -> None:
    if _GAP_IN_NAME.search(service["image"].text):
        service["image"].wrong("a part of the name is empty; is a variable not set?")
    check_build(service)


def _pulls_always(policy: Part) -> bool:
    if policy.text not in ("", "always", "missing", "if_not_present", "build"):
        policy.ignored('a node pulls an image that it lacks, or at each start with "always"')
    return policy.text == "always"


def _oom_score(given: Part) -> int:
    if given.text.startswith("-"):
        given.ignored("a container cannot be spared before the node's own processes")
        return 0
    return given.count()


def _ulimit(limit: Part) -> str:
    if isinstance(limit.value, dict):
        return f"{limit['soft'].text or 0}:{limit['hard'].text or 0}"
    return limit.text


def _device(device: Part) -> dict[str, str]:
    return device.gives(
        {
            "host_path": device["source"].text,
            "container_path": device["target"].text or device["source"].text,
            "cgroup_permissions": device["permissions"].text or "rwm",
        }
    )


def _healthcheck(check: Part) -> dict[str, Any]:
    if check["disable"] or check["test"].value == ["NONE"]:
        return {"disable": True}
    return {key: check[key].value for key in _CHECK_KEYS if check[key]}


def _hook(hook: Part) -> dict[str, Any]:
    if hook["privileged"]:
        hook["privileged"].error("is not supported: a hook has no more rights than its container")
    env = [f"{each.name}={each.text}" for each in hook["environment"] if each.is_set]
    given = {"args": hook["command"].texts, "user": hook["user"].text, "env": env}
    given["work_dir"] = hook["working_dir"].text
    return {key: value for key, value in given.items() if value}


def _namespace(mode: Part) -> str:
    if mode.text not in ("", "host", "private", "shareable"):
        mode.wrong("a container has its own, or with \"host\" the node's, and never another's")
    return "host" if mode.text == "host" else ""


def stop_signal(given: Part) -> str:
    """Compose takes a number too, and a name without its SIG."""
    name = given.text.upper()
    by_number = {str(each.value): each.name for each in signal.Signals}
    return by_number.get(name) or (name and "SIG" + name.removeprefix("SIG"))


def environment(service: Part) -> tuple[dict[str, str], tuple[Template, ...]]:
    """A value with a template's logic is rendered on the node, where its fields are known."""
    plain: dict[str, str] = {}
    templates: list[Template] = []
    for each in service["environment"]:
        if placeholders.has_logic(each, service) and _RENDERABLE_NAME.fullmatch(each.name):
            template = Template(
                data=f"{each.name}={placeholders.as_template(each, service)}",
                destination=f"secrets/.environment-{len(templates)}",
                env=True,
                once=True,
                perms="0600",
            )
            templates.append(each.gives(template))
        elif each.is_set:
            plain[each.name] = placeholders.filled(each, service)
    return plain, tuple(templates)
