"""A bench whose tasks run images, on the node's own network."""

from roost.runner.events import FetchImage, ImageFailed, ImageFetched
from roost.runner.records import ImageFacts
from tests.runner.bench import Bench, assignment, job


def image_job(*names, config=None, **settings):
    config = {"image": "web:1", "network_mode": "host"} | (config or {})
    return job(*names, driver="docker", config=config, **settings)


class ImageBench(Bench):
    def __init__(self, spec=None):
        super().__init__(spec or image_job())

    def order(self, order, **fields):
        self.assign(assignment(order=order, **fields))
        return self

    def up(self, watch=None, **facts):
        self.order("run", watch=watch)
        for name in self.runner.allocations["a"].tasks:
            self.fetched(name, **facts)
            self.started(name)
        return self

    def fetched(self, task="main", **facts):
        return self.tell(ImageFetched("a", task, ImageFacts(**facts)))

    def pull_fails(self, task="main", transient=False):
        return self.tell(ImageFailed("a", task, "No such image", transient))

    def asked(self, kind):
        return [each for each in self.effects if isinstance(each, kind)]

    @property
    def fetches(self):
        return [each.start.task.name for each in self.asked(FetchImage)]

    @property
    def report(self):
        return self.reports["a"]
