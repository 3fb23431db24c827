"""What a route needs of its caller. A route that declares nothing is refused.

@routes.get("/v1/operator/snapshot")
@needs(MANAGEMENT)
async def save(request): ...
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

from aiohttp.typedefs import Handler

HandlerT = TypeVar("HandlerT", bound=Handler)


class Need(NamedTuple):
    name: str  # As docs/api.md gives it.


ANYONE = Need("nothing")
"""No token is looked at. The handler checks whatever secret it takes."""
ANY_TOKEN = Need("any token")
"""Any ACL token, and not a node's credential."""
MANAGEMENT = Need("management")
NODE_CREDENTIAL = Need("a node's credential")
"""Or a management token. The handler checks that it is the right node's."""

_NEEDS: dict[Handler, Need] = {}


def cluster(part: Literal["node", "agent", "operator"], level: Literal["read", "write"]) -> Need:
    return Need(f"{part}:{level}")


def capability(*any_of: str) -> Need:
    """In the namespace that the request names."""
    return Need(" or ".join(any_of))


def needs(need: Need) -> Callable[[HandlerT], HandlerT]:
    def declare(handler: HandlerT) -> HandlerT:
        _NEEDS[handler] = need
        return handler

    return declare


def need_of(handler: Handler) -> Need | None:
    return _NEEDS.get(handler)
