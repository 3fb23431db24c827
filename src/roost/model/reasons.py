"""Why a job is not as it should be."""

from roost.model.record import Record


class Reason(Record, frozen=True):
    """Plain sentences, about the job, one group, or some of its slots."""

    text: str
    group: str = ""
    slots: tuple[int, ...] = ()
    node_ids: tuple[str, ...] = ()  # In place of slots, for a job that runs on every node.
    about: str = ""  # The id of a job that it waits for, if the trouble is that one's.


class Explanation(Record, frozen=True):
    headline: str
    settled: bool  # Everything runs, or has finished, as the job asks.
    reasons: tuple[Reason, ...]
    awaits: tuple[str, ...] = ()  # The ids of the jobs that it depends on and is held up by.
    service: str = ""  # Its name in its stack, if it has one.
    warnings: tuple[str, ...] = ()  # What does not work as the job asks, though its tasks run.
