"""Records as Nomad's JSON shows them."""

from typing import Any

Json = dict[str, Any]

NOMAD_VERSION = "1.11.3"  # The release whose API these views follow.
