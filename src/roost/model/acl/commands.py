"""Former name, until its users have moved."""

from roost.model.acl import *  # noqa: F403
