"""Limits on one job. Each lies well above real use, and bounds the work that a job can cause."""

MOST_BACKUPS_KEPT = 1000  # By one schedule.
MAX_JOB_COUNT = 50_000
"""The counts of a job's groups, added up."""

MAX_GROUPS = 1_000
MAX_TASKS_PER_GROUP = 200

MAX_NAME_BYTES = 255
"""A job's id, or the name of a job or group."""

MAX_TASK_NAME_BYTES = 200
"""Shorter than other names, since it begins the names of log files."""

MAX_JOB_BYTES = 4 * 1024 * 1024
"""A job as JSON, with its defaults and the meta that each task inherits."""

MAX_JOB_ITEMS = 50_000
"""The repeated blocks, list items and map entries of a job, added up."""

MAX_PATTERNS = 500
"""Different regular expressions in a job's constraints and affinities."""

MAX_TEMPLATE_CODE = 250_000
"""Characters in the actions of a job's templates, which are parsed when it is submitted."""

MAX_EXPRESSION_LENGTH = 4096
"""One regular expression or version constraint."""

MAX_ARGUMENT_BYTES = 128 * 1024 - 1
"""One argument, or one `NAME=value`. Linux starts no process with a longer one."""

MAX_NESTING = 32
"""Levels of lists and maps within a free-form setting, such as a task's `config`."""

MAX_RESOURCE = 2**31 - 1
"""One task's MHz or MB, so that sums over a cluster stay far from overflowing."""

MAX_PAYLOAD_BYTES = 16 * 1024
"""What is given to a dispatched job."""

MAX_PROBLEMS = 100
"""The errors, and the warnings, that are reported for one job."""


def over_limit(what: str, amount: int, limit: int) -> str:
    """The sentence for a limit that was passed."""
    return f"{what} is {amount:,}, over the limit of {limit:,}"
