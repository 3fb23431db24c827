"""From a policy's text to its rules. A word that is not understood is an error, never skipped."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from roost.formats.hcl.errors import HclError, LimitExceeded
from roost.formats.hcl.source import Source, Undecodable, decode
from roost.formats.policy.entries import Entry, read_entries
from roost.model.acl import DENY, NamespaceRule, Rule, Rules
from roost.model.limits import over_limit
from roost.model.problem import Problem, did_you_mean, quoted

Words = tuple[str, ...]


class Kind(NamedTuple):
    shorthands: Mapping[str, Words]  # What `policy` may be, and stands for.
    capabilities: Words = ()
    idle: Words = ()  # Nomad's other capabilities, for features that Roost does not have.
    implied: Mapping[str, Words] = {}


_DENY = {DENY: (DENY,)}
_LEVELS = {"read": ("read",), "write": ("read", "write"), **_DENY}
_READ = ("list-jobs", "parse-job", "read-job", "read-job-scaling", "host-volume-read")
_WRITE = (
    *_READ,
    *("submit-job", "dispatch-job", "scale-job", "read-logs", "read-fs"),
    *("alloc-exec", "alloc-lifecycle", "host-volume-create"),
)
_CREATE_VOLUMES = ("host-volume-create", "host-volume-read")

NAMESPACE = Kind(
    shorthands={
        "read": _READ,
        "write": _WRITE,
        "scale": ("read-job", "read-job-scaling", "scale-job"),
        **_DENY,
    },
    capabilities=(
        *_WRITE,
        *("alloc-node-exec", "host-volume-register", "host-volume-write", "host-volume-delete"),
        *("register-job", "plan-job", "revert-job", "deregister-job", "purge-job", "evaluate-job"),
        *("stable-job", "force-periodic-job", "delete-service-registration"),
        *("fail-deployment", "pause-deployment", "promote-deployment"),
        *("set-alloc-health-deployment", DENY),
    ),
    idle=(
        *("csi-list-volume", "csi-read-volume", "csi-write-volume", "csi-mount-volume"),
        *("csi-register-plugin", "list-scaling-policies", "read-scaling-policy"),
        *("submit-recommendation", "sentinel-override", "tag-job-version", "pause-allocation"),
        *("unblock-deployment", "cancel-deployment", "gc-allocation"),
    ),
    implied={
        "host-volume-create": _CREATE_VOLUMES,
        "host-volume-register": _CREATE_VOLUMES,
        "host-volume-write": (*_CREATE_VOLUMES, "host-volume-register", "host-volume-delete"),
    },
)
PATH = Kind({}, ("list", "read", "write", "destroy", DENY), implied={"read": ("list",)})
NODE_POOL = Kind(
    shorthands=_LEVELS | {"write": ("read", "write", "delete")},
    capabilities=("read", "write", "delete", DENY),
)
HOST_VOLUME = Kind(
    shorthands={"read": ("mount-readonly",), "write": ("mount-readwrite",), **_DENY},
    capabilities=("mount-readonly", "mount-readwrite", DENY),
)
AREAS = {
    "node": Kind(_LEVELS),
    "agent": Kind(_LEVELS),
    "operator": Kind(
        shorthands=_LEVELS,
        capabilities=("keyring-read", "keyring-rotate", "keyring-delete", DENY),
        idle=("snapshot-save", "license-read"),
    ),
}
IDLE_BLOCKS = ("quota", "plugin", "sentinel")


MAX_POLICY_BYTES = 64 * 2**10

_NAME = re.compile(r"[A-Za-z0-9_.*-]{1,128}")
_PATH = re.compile(r"(?!/)[A-Za-z0-9_~/*.-]{1,128}")
_BLOCKS = ("namespace", "node_pool", "host_volume", *AREAS, *IDLE_BLOCKS)


class InvalidPolicy(Exception):
    """Its text has the place and the cause."""


def read_policy(content: bytes, name: str) -> Rules:
    source = Source(name, "")
    try:
        if len(content) > MAX_POLICY_BYTES:
            raise LimitExceeded(over_limit("a policy's size", len(content), MAX_POLICY_BYTES))
        source = Source(name, decode(content))
        return _Reader(source).rules(read_entries(source.text))
    except (HclError, LimitExceeded) as error:
        if isinstance(error, Undecodable):
            source = Source(name, error.before)
        problem = Problem(error.message, file=name, line=source.line(error.at))
        raise InvalidPolicy(str(problem)) from None


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._warnings: dict[str, str] = {}

    def rules(self, policy: Entry) -> Rules:
        _check_keys(policy, _BLOCKS, "a policy")
        for key in IDLE_BLOCKS:
            for entry in _named(policy, key):
                self._warn(entry, f"the {key} block")
        namespaces = [self._namespace(each) for each in _labelled(policy, "namespace")]
        pools = self._rules(policy, "node_pool", NODE_POOL)
        volumes = self._rules(policy, "host_volume", HOST_VOLUME)
        areas = [
            self._rule(block, kind, f"the {area} block")
            for area, kind in AREAS.items()
            if (block := _single(policy, area))
        ]
        warnings = tuple(self._warnings.values())
        return Rules(tuple(namespaces), pools, volumes, tuple(areas), warnings)

    def _namespace(self, block: Entry) -> NamespaceRule:
        rule = self._rule(block, NAMESPACE, "a namespace block", "variables")
        paths: tuple[Rule, ...] = ()
        for variables in _named(block, "variables"):
            _check_keys(variables, ("path",), "a variables block")
            if not (found := self._rules(variables, "path", PATH)):
                raise HclError("a variables block needs a path block", variables.at)
            paths += found
            for each in (rule.pattern for rule in found if "." in rule.pattern):
                self._warn(variables, f"the path {quoted(each)}, whose dot no variable can have,")
        return NamespaceRule(rule.pattern, rule.capabilities, paths)

    def _rules(self, parent: Entry, key: str, kind: Kind) -> tuple[Rule, ...]:
        return tuple(self._rule(each, kind, f"a {key} block") for each in _labelled(parent, key))

    def _rule(self, block: Entry, kind: Kind, place: str, *others: str) -> Rule:
        settings = {"policy": kind.shorthands, "capabilities": kind.capabilities}
        _check_keys(block, [*(key for key, words in settings.items() if words), *others], place)
        granted: set[str] = set()
        if (entry := _single(block, "policy")) and entry.value != "":
            granted.update(kind.shorthands[_word(entry, entry.value, kind.shorthands, place)])
        for entry in _named(block, "capabilities"):
            if not isinstance(entry.value, list):
                raise HclError('capabilities is a list, such as ["read"]', entry.at)
            for value in entry.value:
                word = _word(entry, value, (*kind.capabilities, *kind.idle), place)
                if word in kind.idle:
                    self._warn(entry, f"the capability {quoted(word)}")
                else:
                    granted.update((word, *kind.implied.get(word, ())))
        return Rule(block.key, tuple(sorted(granted)))

    def _warn(self, entry: Entry, what: str) -> None:
        line = self._source.line(entry.at)
        self._warnings.setdefault(what, f"line {line}: {what} has no effect in Roost")


def _inside(entry: Entry) -> tuple[Entry, ...]:
    if entry.inside is None:
        raise HclError(f"{quoted(entry.key)} must be a block", entry.at)
    return entry.inside


def _check_keys(block: Entry, known: Collection[str], place: str) -> None:
    for entry in _inside(block):
        if entry.key.lower() not in known:
            hint = did_you_mean(entry.key, known) or f"; it takes {', '.join(known)}"
            raise HclError(f"no {quoted(entry.key)} in {place}{hint}", entry.at)


def _named(parent: Entry, key: str) -> list[Entry]:
    """As in Nomad, a key matches in any case."""
    return [entry._replace(key=key) for entry in _inside(parent) if entry.key.lower() == key]


def _single(parent: Entry, key: str) -> Entry | None:
    found = _named(parent, key)
    if len(found) > 1:
        raise HclError(f"{quoted(key)} is given twice", found[1].at)
    return found[0] if found else None


def _labelled(parent: Entry, key: str) -> Iterator[Entry]:
    """The blocks of that kind, each with its label for a key."""
    for outer in _named(parent, key):
        blocks = _inside(outer)
        if not blocks or any(block.inside is None for block in blocks):
            raise HclError(f'a {key} block needs a name, as in {key} "*" {{ ... }}', outer.at)
        for block in blocks:
            if not (_PATH if key == "path" else _NAME).fullmatch(block.key):
                others = "~, *, and / but not at the start" if key == "path" else ". and *"
                allowed = f"up to 128 letters, digits, -, _, {others}"
                raise HclError(f"a {key} is {allowed}, not {quoted(block.key)}", block.at)
            yield block


def _word(entry: Entry, value: object, known: Collection[str], place: str) -> str:
    noun = "policy" if entry.key == "policy" else "capability"
    if not isinstance(value, str):
        raise HclError(f"a {noun} is a word in quotes", entry.at)
    if value not in known:
        hint = did_you_mean(value, known) or f"; it takes {', '.join(known)}"
        raise HclError(f"no {noun} {quoted(value)} in {place}{hint}", entry.at)
    return value
