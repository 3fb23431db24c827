"""Rules for a task, its process and its resources."""

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.drivers import check_config
from roost.formats.nomad.validate.service import check_service_ports
from roost.formats.nomad.validate.text import check_argument, check_meta, check_name, check_signal
from roost.model.job import Action, CsiPlugin, Identity, Lifecycle, Logs, Resources, Secret, Task
from roost.model.limits import MAX_TASK_NAME_BYTES


def check_task(task: Task, site: Site) -> None:
    check_name(site, "name", MAX_TASK_NAME_BYTES)
    if task.name in ("alloc", ".", "..") or "/" in task.name or "\\" in task.name:
        rule = 'it names a folder, so it cannot hold a slash or be "alloc", "." or ".."'
        site.wrong("name", rule)
    site.required("driver")
    site.not_negative("kill_timeout_ns", "shutdown_delay_ns")
    check_signal(site, "kill_signal")
    check_argument(site, "user", task.user)
    check_meta(site, task.meta)
    for name, value in task.env.items():
        if not name or "=" in name:
            site.error("env", 'cannot be a variable: its name is empty or holds "="', name)
        check_argument(site, "env", f"{name}={value}", name)
    site.unique("templates", "destination")
    site.unique("actions", "name")
    site.unique("identities", "name")
    site.unique("secrets", "name")
    _check_fits_group(task, site)
    check_service_ports(task, site)
    check_config(task, site)


def _check_fits_group(task: Task, site: Site) -> None:
    disk_mb, update = site.group.ephemeral_disk.size_mb, site.group.update
    logs_mb = task.logs.max_files * task.logs.max_file_size_mb
    if logs_mb >= disk_mb > 0:
        complaint = f"can take {logs_mb} MB; the group's ephemeral_disk of {disk_mb} MB"
        site.error("logs", f"{complaint} must be larger than that")
    if update and task.kill_timeout_ns > update.progress_deadline_ns > 0:
        site.wrong("kill_timeout_ns", "it cannot be longer than the update's progress_deadline")


def check_resources(resources: Resources, site: Site) -> None:
    if not site.in_task:
        return  # A sidecar's resources only adjust those of a task that is added later.
    if resources.cores > 0 and resources.cpu > 0:
        site.error("cores", "cannot be used with cpu")
    site.amount("cpu", least=0 if resources.cores > 0 else 1)
    site.amount("memory_mb", least=10)
    site.not_negative("cores", "secrets_mb")
    if resources.memory_max_mb not in (0, -1) and resources.memory_max_mb < resources.memory_mb:
        site.wrong("memory_max_mb", f"it must be at least {site.named('memory_mb')}")
    if resources.secrets_mb > max(resources.memory_mb, 0):
        site.wrong("secrets_mb", f"it cannot be more than {site.named('memory_mb')}")
    for device in site.within("devices"):
        device.required("name")
        device.not_negative("count")
    for numa in site.within("numa"):
        numa.one_of("affinity", "", "none", "prefer", "require")


def check_logs(_: Logs, site: Site) -> None:
    site.positive("max_files", "max_file_size_mb")


def check_lifecycle(_: Lifecycle, site: Site) -> None:
    site.one_of("hook", "prestart", "poststart", "poststop")


def check_action(_: Action, site: Site) -> None:
    site.matches("name", r"[^\0\s]{1,128}", "it must be 1 to 128 characters, without spaces")
    site.required("command")


def check_csi_plugin(_: CsiPlugin, site: Site) -> None:
    site.required("id")
    site.one_of("type", "node", "controller", "monolith")


def check_secret(_: Secret, site: Site) -> None:
    site.matches("name", r"[a-zA-Z0-9_]{1,128}", 'it must be 1 to 128 letters, digits and "_"')
    site.required("provider", "path")


def check_identity(identity: Identity, site: Site) -> None:
    site.matches(
        "name", r"[a-zA-Z0-9_-]{0,128}", 'it must be up to 128 letters, digits, "-" and "_"'
    )
    site.one_of("change_mode", "", "noop", "restart", "signal")
    site.not_negative("ttl_ns")
    if bool(identity.change_signal) != (identity.change_mode == "signal"):
        site.refuse('needs change_signal and change_mode = "signal" together, or neither')
    if identity.filepath and not identity.file:
        site.error("filepath", "needs file = true")
