"""Rules for what is put into a task's folder."""

import re

from roost.formats.nomad.site import Site
from roost.formats.nomad.validate.text import check_argument, check_destination, check_signal
from roost.model.job import Artifact, DispatchPayload, Template, VolumeMount
from roost.model.problem import did_you_mean, quoted

_OTHER_SOURCES = re.compile(
    r"(s3|gcs|hg|file)::|(s3|gs|file)://|[\w.-]+\.amazonaws\.com/|www\.googleapis\.com/"
)


def check_template(template: Template, site: Site) -> None:
    if not (template.source or template.data):
        site.refuse("needs data or a source")
    site.required("destination")
    check_destination(site, "destination")
    site.not_negative("splay_ns")
    site.one_of("change_mode", "restart", "noop", "signal", "script")
    if template.change_mode == "signal":
        site.required("change_signal")
        check_signal(site, "change_signal")
        if template.env:
            site.wrong("change_mode", "a signal cannot change a process's environment")
    elif template.change_mode == "script":
        site.required("change_script")
        for script in site.within("change_script"):
            script.required("command")
    site.matches("perms", r"0*+[0-7]{0,4}", 'it must be an octal mode such as "0644"')
    if re.fullmatch(r"0*+[1-7][0-7]{3}", template.perms):
        site.warn("perms", "has a setuid, setgid or sticky bit, which the file does not get")
    wait = template.wait
    if wait and wait.min_ns is not None and wait.max_ns is not None and wait.min_ns > wait.max_ns:
        site.error("wait", "has a min that is longer than its max")
    if template.data:
        _check_text(template, site)


def code_length(template: Template) -> int:
    """About how much of it is actions, which cost far more to parse than plain text."""
    left, right = _delimiters(template)
    actions = (part.partition(right)[0] for part in template.data.split(left)[1:])
    return sum(len(left) + len(action) + len(right) for action in actions)


def _delimiters(template: Template) -> tuple[str, str]:
    return template.left_delimiter or "{{", template.right_delimiter or "}}"


def _check_text(template: Template, site: Site) -> None:
    from roost.formats import templates  # Only a job that has one pays for the import.

    for line, cause in templates.check_template(template.data, *_delimiters(template)):
        site.error("data", f"is wrong at its line {line}: {cause}")


def check_artifact(artifact: Artifact, site: Site) -> None:
    site.required("source")
    if found := _OTHER_SOURCES.match(artifact.source):  # The rest of it may hold a password.
        site.error("source", f"starts with {quoted(found[0])}; Roost fetches over HTTP(S) and git")
    for name in artifact.options:
        if name.startswith("aws_"):
            site.error("options", "is for S3, which is not supported; use a presigned URL", name)
    site.one_of("mode", "any", "file", "dir")
    check_destination(site, "destination")


def check_dispatch_payload(_: DispatchPayload, site: Site) -> None:
    check_destination(site, "file")


def _check_mount_point(mount: VolumeMount, site: Site) -> None:
    check_argument(site, "destination", mount.destination)
    steps = [step for step in mount.destination.split("/") if step not in ("", ".")]
    if not steps or ".." in steps or steps[0] in ("proc", "sys", "dev"):
        site.wrong("destination", 'it must be a folder outside /proc, /sys and /dev, without ".."')


def check_volume_mount(mount: VolumeMount, site: Site) -> None:
    if mount.volume not in site.group.volumes:
        hint = did_you_mean(mount.volume, site.group.volumes)
        site.wrong("volume", f"the group has no such volume{hint}")
    if site.task.driver == "exec":
        _check_mount_point(mount, site)
    if mount.subpath and not site.task.runs_image:
        site.error("subpath", "is for tasks that run an image")
    elif mount.subpath and {"", ".", ".."} & set(mount.subpath.split("/")):
        site.wrong("subpath", 'it must be a relative path, without "." or ".."')
    site.one_of("propagation_mode", "", "private", "host-to-task", "bidirectional")
    site.one_of("selinux_label", "", "z", "Z")
