"""Which of root's powers an `exec` container has, from `cap_add` and `cap_drop`.

None has more than Nomad's default set. A task that is root starts with all of that set; another
user's may only bind low ports.
"""

from roost.model.container.capabilities import CAPABILITIES, EXEC_CAPABILITIES
from roost.model.problem import quoted
from roost.node.drivers.settings import Settings

ALLOWED = frozenset(EXEC_CAPABILITIES)
_UNPRIVILEGED = frozenset({"net_bind_service"})


def capabilities(settings: Settings, uid: int) -> frozenset[str]:
    """What is both dropped and added is kept."""
    added, dropped = _named(settings, "cap_add"), _named(settings, "cap_drop")
    if refused := sorted(added - ALLOWED):
        allowed = ", ".join(sorted(ALLOWED))
        raise settings.invalid(f'cannot have {quoted(refused[0])} in "cap_add", only {allowed}')
    return ((ALLOWED if uid == 0 else _UNPRIVILEGED) - dropped) | added


def _named(settings: Settings, setting: str) -> frozenset[str]:
    names = frozenset(name.lower().removeprefix("cap_") for name in settings.texts(setting))
    if unknown := sorted(names - {*CAPABILITIES, "all"}):
        raise settings.invalid(f'has {quoted(unknown[0])} in "{setting}", which is no capability')
    return names - {"all"} | ALLOWED if "all" in names else names
