"""Former name, until its users have moved."""

from roost.formats.compose.loading import *  # noqa: F403
