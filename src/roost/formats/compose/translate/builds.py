"""What a deploy is to build, and the stack once it has."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import structs

from roost.formats.compose.project import Place, Project
from roost.formats.compose.translate.names import slug
from roost.formats.compose.translate.part import Part, Report
from roost.formats.compose.translate.stack import Stack
from roost.model.allowances import PROJECT_FILES
from roost.model.built_image import REGISTRY
from roost.model.job import Constraint, Job, Task
from roost.model.stack_records import services_of

# An agent of the first release knows nothing of a project's files, built images or hooks.
TAKES_PROJECTS = Constraint(attribute=f"${{attr.{PROJECT_FILES}}}", operator="is_set")


@dataclass(frozen=True)
class BuildSecret:
    id: str
    file: str = ""
    value: bytes | None = field(default=None, repr=False)  # None if it is a file, or is not set.


@dataclass(frozen=True)
class Build:
    """Two that are equal give the same image."""

    context: str
    dockerfile: str
    inline: str
    flags: tuple[str, ...]  # Those that every builder takes.
    secrets: tuple[BuildSecret, ...]
    service: str = field(compare=False)
    name: str = field(compare=False)  # In the cluster, without the digest.
    image: str = field(compare=False)  # The file's own name for it, if any.
    policy: str = field(compare=False)
    place: Place = field(compare=False)

    @property
    def is_remote(self) -> bool:
        return not Path(self.context).is_absolute()


def built_name(service: Part) -> str:
    return f"{REGISTRY}/{slug(service.stack) or 'stack'}/{slug(service.name) or 'service'}"


def builds(project: Project) -> list[Build]:
    return [_build(each) for each in Report(project).root["services"] if each["build"].is_set]


def check_build(service: Part) -> None:
    build = service["build"]
    if len(build["platforms"].texts) > 1 and not service["platform"]:
        build["platforms"].warn("only the first is built; choose one with the service's platform")
    for each in build["additional_contexts"]:
        if each.text.startswith("service:"):
            each.wrong("another service's image cannot be a context; use a stage of one Dockerfile")
    for each in build["secrets"]:
        if service.root["secrets"][each["source"].text]["external"]:
            each.error("is external, and a build's secret is a file or a variable")


def with_images(stack: Stack, images: Mapping[str, str]) -> Stack:
    """`images` has the name of each service's built image."""

    def built(task: Task, service: str) -> Task:
        if service not in images:
            return task
        config = task.config | {"image": images[service]}
        return structs.replace(task, config=config, constraints=(TAKES_PROJECTS,))

    def running(job: Job) -> Job:
        tasks = tuple(map(built, job.groups[0].tasks, services_of(job)))
        return structs.replace(job, groups=(structs.replace(job.groups[0], tasks=tasks),))

    return replace(stack, jobs=tuple(map(running, stack.jobs)))


def _build(service: Part) -> Build:
    build = service["build"]
    values = {
        "target": [build["target"].text],
        "network": [build["network"].text],
        "platform": [service["platform"].text or "".join(build["platforms"].texts[:1])],
        "shm-size": [build["shm_size"].text],
        "build-arg": [f"{each.name}={each.text}" for each in build["args"]],
        "label": [f"{each.name}={each.text}" for each in build["labels"]],
        "build-context": [f"{each.name}={each.text}" for each in build["additional_contexts"]],
        "add-host": [each.replace("=", ":", 1) for each in build["extra_hosts"].texts],
        "cache-from": build["cache_from"].texts,
        "cache-to": build["cache_to"].texts,
        "ssh": [_ssh(each) for each in build["ssh"]],
    }
    flags = [f"--{flag}={each}" for flag, given in values.items() for each in given if each]
    flags += [f"--{key.replace('_', '-')}" for key in ("no_cache", "pull") if build[key]]
    return Build(
        context=build["context"].text,
        dockerfile=build["dockerfile"].text,
        inline=build["dockerfile_inline"].text,
        flags=tuple(flags),
        secrets=tuple(map(_secret, build["secrets"])),
        service=service.name,
        name=built_name(service),
        image=service["image"].text,
        policy=service["pull_policy"].text,
        place=build.place,
    )


def _ssh(key: Part) -> str:
    """Written as a list's item or as a mapping's."""
    if isinstance(key.path[-1], int):
        return key.text
    return f"{key.name}={key.text}" if key else key.name


def _secret(use: Part) -> BuildSecret:
    declared = use.root["secrets"][use["source"].text]
    id = use["target"].text.removeprefix("/run/secrets/") or use["source"].text
    value = use.report.project.environment.get(declared["environment"].text)
    return BuildSecret(id, declared["file"].text, None if value is None else os.fsencode(value))
