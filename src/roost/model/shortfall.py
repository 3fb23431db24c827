"""Why some of a group's allocations found no node."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from roost.model.allowances import MISSING_FLAGS
from roost.model.record import Record
from roost.model.resources import Resources

# What must change before work can be placed. Any change to a node may also help.
Lack = Literal["capacity", "port", "volume", "victims", "address"]

NO_VOLUME = "missing compatible host volumes"
FULL_DISK = "disk space"


class Shortfall(Record, frozen=True, kw_only=True):
    """A node counts once, under the first thing that it fails."""

    queued: int
    lacks: tuple[Lack, ...] = ()
    needs: Resources | None = None
    node_pool: str
    nodes_in_pool: int
    available: dict[str, int]  # Nodes that take work, in each of the job's datacenters.
    filtered: dict[str, int] = {}  # By the rule that they fail.
    exhausted: dict[str, int] = {}  # By the resource that they lack.
    most_free: dict[str, int] = {}  # Of that resource, on any of those nodes.
    examples: dict[str, tuple[str, ...]] = {}  # For each rule and resource, a few nodes' names.
    networks: tuple[str, ...] = ()  # Those that have no address for it.
    notes: tuple[str, ...] = ()  # Sentences, such as which volume a slot waits for.

    def extended(
        self, queued: int, lacks: Iterable[Lack], notes: Iterable[str], networks: Iterable[str]
    ) -> "Shortfall":
        return replace(
            self,
            queued=self.queued + queued,
            lacks=tuple(sorted({*self.lacks, *lacks})),
            networks=tuple(sorted({*self.networks, *networks})),
            notes=tuple(dict.fromkeys((*self.notes, *notes))),
        )

    @property
    def summary(self) -> str:
        refusals = [f"{count} {_verdict(rule)}" for rule, count in self.filtered.items()]
        refusals += [f"{count} short of {what}" for what, count in self.exhausted.items()]
        return ", ".join(refusals) or "none is ready in its datacenters and pool"

    @property
    def sentences(self) -> str:
        parts = [*self.notes] if "address" in self.lacks else ["No node can take it.", *self.notes]
        if not any(self.available.values()):
            where = " or ".join(self.available)
            where = f"datacenter {where} of " if where else ""
            parts.append(f"None is ready and eligible in {where}node pool {self.node_pool}.")
        for cause, count in self.filtered.items():
            if cause == NO_VOLUME and self.notes:
                continue  # The notes say it better.
            colon = "" if cause.startswith(MISSING_FLAGS) else ":"
            parts.append(f"{self._nodes(cause, count)}{colon} {_verdict(cause)}.")
        parts += [f"{self._nodes(c, n)}: {self._lack(c)}." for c, n in self.exhausted.items()]
        return " ".join(parts)

    def _nodes(self, cause: str, count: int) -> str:
        names = self.examples.get(cause, ())
        more = f" and {count - len(names)} more" if count > len(names) else ""
        return f"{'Node' if count == 1 else 'Nodes'} {', '.join(names)}{more}"

    def _lack(self, cause: str) -> str:
        needs = self.needs or Resources(0, 0, 0)
        amounts = {"cpu": needs.cpu_mhz, "memory": needs.memory_mb, "disk": needs.disk_mb}
        if cause in amounts:
            unit = "MHz" if cause == "cpu" else "MB"
            most = self.most_free.get(cause, 0)
            return f"at most {most} {unit} of {cause} free, and it needs {amounts[cause]} {unit}"
        if cause == FULL_DISK:
            return "short of disk, and taking no new work; `roost node status NODE` says more"
        return cause.removeprefix("network: ")


def _verdict(rule: str) -> str:
    if rule.startswith(MISSING_FLAGS):
        return f"must be started with {rule.removeprefix(MISSING_FLAGS)}"
    return rule if rule.startswith("missing ") else f"ruled out by {rule}"
