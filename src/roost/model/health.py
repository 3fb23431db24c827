"""The verdict on an allocation that a deployment or a migration watches.

    unjudged ──passes──► healthy ◄──passes── rechecking
        └─────fails────► unhealthy   regressed ◄──fails──┘

An in-place update has an allocation judged afresh: from `rechecking` if it was serving, so that it
counts as in service meanwhile. Only an operator overturns a verdict.
"""

from typing import Literal

from roost.model.record import Record

HealthState = Literal["unjudged", "rechecking", "healthy", "unhealthy", "regressed"]

_VERDICT: dict[HealthState, bool | None] = {
    "unjudged": None,
    "rechecking": None,
    "healthy": True,
    "unhealthy": False,
    "regressed": False,
}
_ON_FAILURE: dict[HealthState, HealthState] = {
    "unjudged": "unhealthy",
    "rechecking": "regressed",
    "healthy": "unhealthy",
    "unhealthy": "unhealthy",
    "regressed": "regressed",
}


class Health(Record, frozen=True):
    state: HealthState = "unjudged"
    judged_ns: int = 0

    @property
    def verdict(self) -> bool | None:
        return _VERDICT[self.state]

    @property
    def has_served(self) -> bool:
        """It is healthy, or was in service before an in-place update."""
        return self.state not in ("unjudged", "unhealthy")

    def judged(self, passes: bool, now_ns: int) -> "Health":
        return Health("healthy" if passes else _ON_FAILURE[self.state], now_ns)


UNJUDGED = Health()
RECHECKING = Health("rechecking")
