"""The meta that makes a job a stack's service, and the words for such a job's parts."""

from collections.abc import Mapping
from typing import NamedTuple

STACK_META = "roost_stack"
SERVICE_META = "roost_service"


class Terms(NamedTuple):
    """What a message calls the parts of a job."""

    group: str
    slot: str
    allocation: str


JOB_TERMS = Terms("group", "slot", "allocation")
STACK_TERMS = Terms("service", "replica", "container")


def terms_of(meta: Mapping[str, str] | None) -> Terms:
    """By the job's meta. Whoever wrote a Compose file has not met groups, slots or allocations."""
    return STACK_TERMS if meta and SERVICE_META in meta else JOB_TERMS
