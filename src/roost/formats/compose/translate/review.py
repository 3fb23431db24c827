"""Gives a service's job the review that a server would, and tells it at the Compose places."""

import re
from typing import Any

import msgspec

from roost.formats.compose.translate.container import SETTINGS
from roost.formats.compose.translate.part import Part
from roost.formats.nomad import review_job
from roost.model.job import Job
from roost.model.problem import DocumentPath, Problem

# The key behind a setting of the job, for those that no part has claimed with `gives`.
_KEYS = {
    **{name: key for key, name in SETTINGS.items()},
    **{name: name for name in ("devices", "shm_size", "healthcheck", "cpus", "pids_limit")},
    "ulimit": "ulimits",
    "pid_mode": "pid",
    "ipc_mode": "ipc",
    "uts_mode": "uts",
    "hostname": "hostname",
    "network_mode": "network_mode",
    "mount": "volumes",
    "Count": "deploy.replicas",
    "Constraints": "deploy.placement",
    "Resources": "deploy.resources",
    "RestartPolicy": "deploy.restart_policy",
    "Update": "deploy.update_config",
    "Rollback": "deploy.rollback_config",
    "Networks": "networks",
    "Hostname": "hostname",
    "LogConfig": "logging",
    "EphemeralDisk": "logging",
    "Env": "environment",
    "User": "user",
    "KillSignal": "stop_signal",
    "KillTimeout": "stop_grace_period",
}
_BY_NAME = ("Env", "sysctl", "ulimit", "healthcheck")  # Their entries keep their names.
_OWNERS = re.compile(r'^group "[^"]*"(, task "[^"]*")?[,:] ')


def reviewed(job: Job, service: Part) -> Job | None:
    """The canonical job, unless the review refuses it."""
    document = msgspec.json.decode(msgspec.json.encode(job))
    review = review_job(document)
    for problem in review.errors:
        _origin(problem.path, document, service).error(_words(problem))
    for problem in review.warnings:
        _origin(problem.path, document, service).warn(_words(problem))
    return review.job


def _words(problem: Problem) -> str:
    return "in its job, " + _OWNERS.sub("", problem.message)


def _origin(path: DocumentPath, document: Any, service: Part) -> Part:
    """The part that gave a piece on the path, or else the key behind its innermost setting."""
    origin, piece, is_named = service, document, False
    for step in path:
        try:
            piece = piece[step]
        except (LookupError, TypeError):
            piece = None
        if is_named:
            origin, is_named = origin[str(step)], False
        elif piece and (giver := service.giver_of(piece)) is not None:
            return giver
        elif step in _KEYS:
            origin = service
            for key in _KEYS[step].split("."):
                origin = origin[key]
            is_named = step in _BY_NAME
    return origin
