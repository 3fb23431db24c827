"""Former name, until its users have moved."""

from roost.node.link.errors import LinkError

Trouble = LinkError
