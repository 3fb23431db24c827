"""Former name, until its users have moved."""

from roost.model.credentials import *  # noqa: F403
