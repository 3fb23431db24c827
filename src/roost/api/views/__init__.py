"""Records as Nomad's JSON shows them."""

from typing import Any

import msgspec

Json = dict[str, Any]


class View(msgspec.Struct, gc=False):
    """A JSON object that long lists hold. Given its fields in order, it costs a third of a dict."""


NOMAD_VERSION = "1.11.3"  # The release whose API these views follow.
