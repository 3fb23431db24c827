"""Jobs in Nomad's JSON form: reading, checking and comparing them."""

from roost.formats.nomad.diff import diff_jobs
from roost.formats.nomad.review import Review, decode_constraints, decode_job, review_job

__all__ = ["Review", "decode_constraints", "decode_job", "diff_jobs", "review_job"]
