"""Pretend images. One whose name holds "missing" is in no registry, and any other can be had."""

from random import Random

from roost.model.problem import quoted
from roost.model.record import MILLISECOND, SECOND
from roost.runner.events import ImageFailed, ImageFetched, ImageNews, StartRun
from roost.runner.records import ImageFacts


class Images:
    """One node's. An image that it has is answered for at once."""

    def __init__(self, random: Random, longest_pull_ns: int = 20 * SECOND) -> None:
        self._random, self._longest_pull_ns = random, longest_pull_ns
        self._pulled: set[str] = set()

    def delay_ns(self, start: StartRun) -> int:
        if self.has(start):
            return 0
        return self._random.randrange(MILLISECOND, self._longest_pull_ns)

    def has(self, start: StartRun) -> bool:
        return _name(start) in self._pulled

    def finish_pull(self, start: StartRun, all_pushed: bool = False) -> ImageNews:
        name, subject = _name(start), (start.assignment.id, start.task.name)
        if "missing" in name and not all_pushed:
            return ImageFailed(*subject, f"The registry has no image {quoted(name)}")
        self._pulled.add(name)
        return ImageFetched(*subject, ImageFacts())


def _name(start: StartRun) -> str:
    return str(start.task.config.get("image"))
