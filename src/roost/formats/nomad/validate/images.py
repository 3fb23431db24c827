"""Rules for the `config` of a task that runs an image, and the settings that Roost lacks.

As elsewhere, it is a warning if the task runs properly without the setting, and else an error.
"""

from roost.formats.nomad.site import Site
from roost.model.container.fields import Fields
from roost.model.container.settings import read_settings
from roost.model.job import Task
from roost.model.problem import did_you_mean


def _all(names: str, consequence: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), consequence)


IGNORED = {
    "labels": "nothing reads a container's labels; a proxy reads a service's tags",
    "logging": "output goes to the task's logs",
    "network_aliases": "give the group's network aliases",
    **_all("advertise_ipv6_address mac_address static_macs", "Roost gives out addresses"),
    "storage_opt": "the container's files have no size of their own",
    **_all("container_exists_attempts ssl", "it has no effect"),
    "init_path": "init is built in",
    "memory_reservation": "resources.memory is the reservation",
    **_all("memory_swap memory_swappiness", "a container with a limit has no swap"),
    "selinux_opts": "the container is not labelled",
    "tlsVerify": "only a node's --insecure-registry turns that off",
}
REFUSED = {
    **_all("ipv4_address ipv6_address static_ips", "the task would have another address"),
    **_all("runtime isolation", "the task would run under the node's runc or crun"),
    **_all("userns_mode userns", "the task would have the node's user ids"),
    "apparmor_profile": "the task would run without the profile",
    **_all("arch os variant", 'say platform = "linux/arm64"'),
    "socket": "there is no daemon to talk to",
}
_HARMLESS = {"runtime": ("runc", "crun"), "userns_mode": ("host",), "userns": ("host",)}


def check_image_config(task: Task, site: Site) -> None:
    fields = Fields(task.config, is_filled=False)
    for mount in read_settings(fields).mounts:
        if mount.kind == "host" and mount.source.endswith("/docker.sock"):
            advice = "use the program's Nomad provider, which Roost's API serves"
            site.warn("config", f"mounts Docker's socket, which knows nothing of Roost; {advice}")
    for path, complaint, is_fatal in fields.complaints:
        (site.error if is_fatal else site.warn)("config", complaint, *path)
    for key, value in task.config.items():
        if key in IGNORED:
            site.warn("config", f"is not supported yet: {IGNORED[key]}", key)
        elif key in REFUSED:
            if value and value not in _HARMLESS.get(key, ()):
                site.error("config", f"is not supported yet: {REFUSED[key]}", key)
        elif key not in fields.asked:
            hint = did_you_mean(key, {*fields.asked, *IGNORED, *REFUSED})
            site.error("config", f"is not a setting of {task.driver}{hint}", key)
