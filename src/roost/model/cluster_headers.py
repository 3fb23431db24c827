"""Former name, until its users have moved."""

from roost.model.server_members import *  # noqa: F403
