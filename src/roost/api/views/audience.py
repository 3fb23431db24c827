"""What one caller may be shown of jobs' secrets, and of other namespaces' volumes.

A view that shows a job's settings gets them from `Audience.spec`. Messages need no such care:
every answer passes through `Audience.scrubbed`, since a task's error may quote any of its settings.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from msgspec.structs import fields as declared_fields
from msgspec.structs import replace

from roost.api.views import Json, View
from roost.model.acl import Grants
from roost.model.job import Job
from roost.model.job.secrets import MASK, masked, secrets_of
from roost.model.registration import JobVersion, job_key
from roost.model.volume import Volume
from roost.state.tables import Tables

_PROSE_ENDINGS = (
    *("Description", "Message", "Text", "Headline", "Reason"),
    *("Notes", "Warnings", "Output", "Error"),
)
_USERS_OWN = ("Items", "Meta", "Job", "Versions")  # Maps with any keys, and masked jobs.
_NESTED = (dict, list, tuple, View)
_SHORTEST_SECRET = 6  # Shorter values, such as "true" and ports, are in many messages by chance.
_TOKEN = re.compile(r"[^\s\"'=:@/?&,;]+")
_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_MOST_CACHED = 20_000

_quotable: dict[tuple[str, int, int], tuple[str, ...]] = {}


class Audience:
    def __init__(self, state: Tables, grants: Grants, may_submit: Callable[[Job], bool]) -> None:
        self._state, self._grants, self._may_submit = state, grants, may_submit
        self._verdicts: dict[int, bool] = {}
        self._hidden: dict[str, list[str] | None] = {}

    def sees_secrets(self, version: JobVersion) -> bool:
        if version.create_index not in self._verdicts:
            self._verdicts[version.create_index] = self._may_submit(version.spec)
        return self._verdicts[version.create_index]

    def spec(self, version: JobVersion) -> Job:
        return version.spec if self.sees_secrets(version) else masked(version.spec)

    def sees_volume(self, volume: Volume) -> bool:
        """One from a node's configuration is in no namespace."""
        space = volume.spec.namespace
        return not space or self._grants.namespace(space, "host-volume-read")

    def scrubbed(self, view: Any, job: str = "") -> Any:
        """A message is about the job that the nearest map around it names, or else about `job`."""
        return self._scrubbed(view, job, is_prose=False)

    def _scrubbed(self, view: Any, job: str, is_prose: bool) -> Any:
        if isinstance(view, str):
            return self._message(view, job) if is_prose and job else view
        if isinstance(view, dict):
            changed = self._changed(view.items(), view.get("Namespace"), view.get("JobID"), job)
            return view | changed if changed else view
        if isinstance(view, View):
            fields = [(name, getattr(view, name)) for name in _fields_with_prose(type(view))]
            space, job_id = getattr(view, "Namespace", ""), getattr(view, "JobID", "")
            changed = self._changed(fields, space, job_id, job)
            return replace(view, **changed) if changed else view
        if isinstance(view, (list, tuple)):
            return [self._scrubbed(each, job, is_prose) for each in view]
        return view

    def _changed(
        self, fields: Iterable[tuple[Any, Any]], space: str | None, job_id: str | None, job: str
    ) -> Json:
        """Those of an object's fields that scrubbing alters."""
        changed, job = {}, job_key(space, job_id) if space and job_id else job
        for key, each in fields:
            if each and (_is_prose(key) or isinstance(each, _NESTED)) and key not in _USERS_OWN:
                scrubbed = self._scrubbed(each, job, _is_prose(key))
                if scrubbed is not each:
                    changed[key] = scrubbed
        return changed

    def _message(self, text: str, job: str) -> str:
        if job not in self._hidden:
            self._hidden[job] = self._secrets_hidden_in(job)
        if (secrets := self._hidden[job]) is None:
            return text if self._grants.namespace(job.partition("/")[0], "submit-job") else MASK
        if not secrets:
            return text
        if "://" in text:
            text = _LOGIN.sub("\0", text)
        for secret in secrets:
            text = text.replace(secret, "\0")  # Not the mask yet, or a later one might match in it.
        return text.replace("\0", MASK)

    def _secrets_hidden_in(self, job: str) -> list[str] | None:
        """Longest first. None if the job is forgotten, and so what a message may quote of it."""
        if not (versions := self._state.versions_of_job[job]):
            return None
        hidden = (each for each in versions if not self.sees_secrets(each))
        return sorted({word for each in hidden for word in _words(each)}, key=len, reverse=True)


@lru_cache(maxsize=1024)
def _is_prose(key: object) -> bool:
    return str(key).endswith(_PROSE_ENDINGS)


@cache
def _fields_with_prose(kind: type[View]) -> list[str]:
    """Those that may have some, by their names and types."""
    plain = (str, int, bool)
    return [f.name for f in declared_fields(kind) if _is_prose(f.name) or f.type not in plain]


def _words(version: JobVersion) -> tuple[str, ...]:
    key = (version.job, version.create_index, version.create_ns)
    if key not in _quotable:
        if len(_quotable) >= _MOST_CACHED:
            _quotable.clear()
        spec = version.spec
        tasks = (task.name for group in spec.groups for task in group.tasks)
        names = {spec.id, *(group.name for group in spec.groups), *tasks}
        parts = {part for secret in secrets_of(spec) for part in _parts(secret)} - names
        _quotable[key] = tuple(each for each in parts if len(each) >= _SHORTEST_SECRET)
    return _quotable[key]


def _parts(secret: str) -> Iterator[str]:
    """What a message may quote of it: a line, or anything in it but a plain word."""
    yield from map(str.strip, secret.splitlines())
    yield from (each for each in _TOKEN.findall(secret) if not each.isalpha())
    yield from re.findall(r"(?<=[=:])[A-Za-z]+", secret)  # As in `--password=` or a URL.
