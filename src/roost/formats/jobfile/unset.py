"""What `nomad job run -output` prints for settings that a file leaves out.

Most are null there, and absent here, as are empty strings. These are the others. Real defaults are
applied later, to documents from any source, by `roost.formats.nomad`.
"""

import functools
from typing import Any

from roost.model import job
from roost.model.job.schema import Shape, settings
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
