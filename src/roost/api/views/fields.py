"""Fields that many views have, and the orders that follow from when a row was made."""

import time
from functools import lru_cache

from roost.api.views import Json
from roost.model.deployment import Deployment
from roost.model.evaluation import Evaluation
from roost.model.record import SECOND, Stored
from roost.model.registration import split_job_key


def timestamp(at_ns: int) -> str | None:
    if not at_ns:
        return None
    seconds, fraction = divmod(at_ns, SECOND)
    return f"{_to_the_second(seconds)}.{fraction:09d}Z"


@lru_cache(maxsize=1024)  # The rows of a list are mostly made in bursts.
def _to_the_second(seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds))


def quantity(number: int, noun: str) -> str:
    """As `counted`, for numbers that run into thousands."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def job_fields(job: str) -> Json:
    namespace, job_id = split_job_key(job)
    return {"Namespace": namespace, "JobID": job_id}


def indexes(row: Stored) -> Json:
    return {"CreateIndex": row.create_index, "ModifyIndex": row.modify_index}


def stamps(row: Stored) -> Json:
    return {
        "CreateIndex": row.create_index,
        "ModifyIndex": row.modify_index,
        "CreateTime": row.create_ns,
        "ModifyTime": row.modify_ns,
    }


def oldest_first(row: Deployment | Evaluation) -> str:
    """A sort key that also serves as a page's token."""
    return f"{row.create_index:019d}.{row.id}"


def newest_first(row: Deployment | Evaluation) -> str:
    return f"{2**63 - row.create_index:019d}.{row.id}"
