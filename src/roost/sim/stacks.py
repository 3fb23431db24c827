"""An operator who deploys, prunes, rolls back and removes one stack."""

from collections.abc import Callable
from random import Random

from roost.formats.nomad import decode_job
from roost.model.commands import ApplyStack, Command, RemoveStack
from roost.model.stack import STACK_META
from roost.model.stack_records import NetworkSpec, StackSpec, stack_key
from roost.sim.servers import Servers
from roost.sim.workload import Document, Workload

STACK = "site"
_SERVICES = ("site_db", "site_api", "site_web")  # Each depends on the one before it.


class StackOperator:
    def __init__(
        self,
        servers: Servers,
        random: Random,
        features: tuple[str, ...],
        send: Callable[[Command, str], None],
    ) -> None:
        self._servers, self._random, self._send = servers, random, send
        # The checkers of data learn of a purge from its command, and a teardown has none.
        self._workload = Workload(random, tuple(each for each in features if each != "volumes"))
        self._documents = {name: self._workload.job("web") for name in _SERVICES}

    def deploy(self) -> None:
        random = self._random
        edited = random.choice(_SERVICES)
        self._documents[edited] = self._workload.edited(self._documents[edited])
        names = [each for each in _SERVICES if random.random() < 0.8]
        pairs = zip(["", *names], names, strict=False)
        jobs = tuple(decode_job(self._service(name, needed)) for needed, name in pairs)
        joined = {name for job in jobs for group in job.groups for name in group.overlays}
        networks = tuple(NetworkSpec(name, external=True) for name in sorted(joined))
        prune = random.random() < 0.6
        command = ApplyStack("default", STACK, StackSpec(jobs, networks), prune=prune)
        self._send(command, f"deploy the stack with {', '.join(names)}{', pruning' * prune}")

    def roll_back(self) -> None:
        if revisions := self._servers.newest.state.stack_history(stack_key("default", STACK)):
            revision = self._random.choice(revisions)
            number = revision.number
            command = ApplyStack("default", STACK, revision.spec, prune=True, restores=number)
            self._send(command, f"roll the stack back to revision {number}")

    def remove(self) -> None:
        self._send(RemoveStack("default", STACK), "remove the stack")

    def _service(self, name: str, needed: str) -> Document:
        document = self._documents[name]
        needs = [{"Job": needed, "Condition": "started"}] if needed else []
        groups = [group | {"DependsOn": needs} for group in document["TaskGroups"]]
        return document | {"ID": name, "Meta": {STACK_META: STACK}, "TaskGroups": groups}
