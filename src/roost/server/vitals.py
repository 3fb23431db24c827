"""Former name, until its users have moved."""

from roost.server.timings import *  # noqa: F403
from roost.server.timings import Timings

Vitals = Timings
