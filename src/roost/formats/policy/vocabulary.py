"""The words that each kind of rule takes."""

from collections.abc import Mapping
from typing import NamedTuple

from roost.model.acl.rules import DENY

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
        capabilities=(DENY,),
        idle=("snapshot-save", "license-read", "keyring-read", "keyring-rotate", "keyring-delete"),
    ),
}
IDLE_BLOCKS = ("quota", "plugin", "sentinel")
