"""The state that is on disk: all that replies, reads and assignments ever see."""

from operator import attrgetter

from roost.state.table import Tally
from roost.state.tables import Tables


class Committed(Tables):
    def __init__(self) -> None:
        super().__init__()
        self.allocations_of_job = self.allocations.index(attrgetter("job"))
        self.allocations_on_node = self.allocations.index(attrgetter("node_id"))
        self.attached = self.allocations.index(lambda each: bool(each.attachments))
        self.status_counts = self.allocations.followed_by(
            Tally(attrgetter("job", "group", "status"))
        )
