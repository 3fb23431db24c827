"""A bug that a controller met, kept until its next pass over that key succeeds."""

from roost.model.record import Stored


class ControllerError(Stored, frozen=True, kw_only=True):
    id: str
    text: str


def error_id(controller: str, key: str) -> str:
    return f"{controller}:{key}"
