"""A bench whose job is on an overlay network, with a kernel that answers when told to."""

from roost.model.job.network import Network
from roost.model.network import Attachment
from roost.model.overlay import Overlay
from roost.runner.events import ImageFetched, Survey, Surveyed, Wire, Wired
from roost.runner.records import ImageFacts
from tests.runner.bench import Bench, assignment, job, with_group

OVERLAY = Overlay(cluster_range="198.18.0.0/15")
PLACES = (Attachment("app", 7),)


class WiredBench(Bench):
    def __init__(self, mode="overlay/app", **group):
        super().__init__(with_group(job(), **{"networks": (Network(mode=mode),)} | group))
        self.assign(since=None, overlay=OVERLAY)
        self.tell(Wired())

    def order(self, order, **fields):
        return self.assign(assignment(order=order, attachments=PLACES, **fields))

    def up(self, **fields):
        self.order("run", **fields)
        self.tell(*(ImageFetched("a", each.name, ImageFacts()) for each in self._images))
        self.tell(Wired())
        self.started()
        return self

    @property
    def _images(self):
        return [each for each in self.job.groups[-1].tasks if each.runs_image]

    def asked(self, kind):
        return [each for each in self.effects if isinstance(each, kind)]

    @property
    def wire(self):
        return self.asked(Wire)[-1]

    @property
    def ready(self):
        return self.reports["a"].ready

    def surveyed(self, listening=True, busy=False):
        return self.tell(Surveyed("a", self.asked(Survey)[-1].number, listening, busy))
