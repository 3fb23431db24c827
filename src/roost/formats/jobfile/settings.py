"""The JSON that a setting takes: from an attribute's value, or when a file leaves it out.

The latter is what `nomad job run -output` prints. Most such settings are null there, and absent
here, as are empty strings. Real defaults are applied later, by `roost.formats.nomad`.
"""

import functools
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from roost.formats.hcl.conversion import as_bool, as_integer, as_map, as_seq, as_string, as_strings
from roost.formats.hcl.errors import HclError
from roost.formats.hcl.values import Map, Seq, Value
from roost.model import job
from roost.model.duration import parse_duration
from roost.model.job.schema import Setting, Shape, settings
from roost.model.problem import quoted
from roost.model.record import SECOND

# Blocks whose numbers and bools are 0 and false when left out, but for the fields named.
_ZERO_EXCEPT: dict[type[job.Block], tuple[str, ...]] = {
    **dict.fromkeys((
        job.BindAddress, job.Check, job.Connect, job.CsiPlugin, job.ExposePath, job.GatewayTls,
        job.Identity, job.IngressListener, job.Lifecycle, job.Service, job.SidecarProxy,
        job.SidecarService, job.SpreadTarget, job.TransparentProxy, job.Upstream,
        job.VolumeRequest, job.Weights,
    ), ()),
    job.CheckRestart: ("grace_ns",),
    job.GatewayProxy: ("connect_timeout_ns",),
    job.Port: ("count",),
    job.Task: ("kill_timeout_ns",),
}  # fmt: skip

_OTHERS: dict[type[job.Block], dict[str, Any]] = {
    job.Affinity: {"Operand": "="},
    job.Artifact: {"Chown": False},
    job.ChangeScript: {"Timeout": 5 * SECOND, "FailOnError": False},
    job.Constraint: {"Operand": "="},
    job.Job: {"Dispatched": False},
    job.Scaling: {"Type": "horizontal", "CreateIndex": 0, "ModifyIndex": 0},
    job.Template: {
        "ChangeMode": "restart",
        "Perms": "0644",
        "Splay": 5 * SECOND,
        "ErrMissingKey": False,
    },
    job.Vault: {"Env": True, "DisableFile": False, "ChangeMode": "restart"},
}


def free_form(value: Value) -> Any:
    if isinstance(value, Seq):
        return [free_form(item) for item in value.items]
    if isinstance(value, Map):
        return {key: free_form(item) for key, item in value.items.items()}
    if isinstance(value, Fraction) or (isinstance(value, int) and value.bit_length() > 63):
        return float(value)
    return value


CONVERTERS: dict[type, Callable[[Value], Any]] = {
    str: as_string,
    int: as_integer,
    bool: as_bool,
    list: as_strings,
    object: free_form,
}


def setting_value(setting: Setting, value: Value) -> Any:
    convert = _duration if setting.is_duration else CONVERTERS[setting.item]
    if setting.shape is Shape.LIST:
        return [convert(item) for item in as_seq(value).items]
    if setting.shape is Shape.MAP:
        return {key: _entry(key, item, convert) for key, item in as_map(value).items.items()}
    return convert(value)


def _entry(key: str, item: Value, convert: Callable[[Value], Any]) -> Any:
    try:
        return convert(item)
    except HclError as error:
        raise HclError(f"{quoted(key)}: {error.message}") from None


def _duration(value: Value) -> int:
    """Text such as "30s", or a number of nanoseconds."""
    if isinstance(value, int | Fraction):
        return as_integer(value)
    try:
        return parse_duration(as_string(value))
    except ValueError as error:
        raise HclError(str(error)) from None


@functools.cache
def when_unset(block: type[job.Block]) -> dict[str, Any]:
    if block not in _ZERO_EXCEPT:
        return _OTHERS.get(block, {})
    return {
        setting.json: setting.item()
        for setting in settings(block)
        if setting.shape is Shape.ONE
        and setting.item in (int, bool)
        and setting.field not in _ZERO_EXCEPT[block]
    }
