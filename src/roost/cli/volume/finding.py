"""Finding the volumes and claims that a user names."""

from roost.cli.client import Client, route
from roost.cli.lookup import (
    by_id_or_name,
    completer,
    list_volumes,
)
from roost.cli.output import (
    Json,
    short,
)


@completer
def complete_volume(client: Client, typed: str) -> list[str]:
    volumes = list_volumes(client)
    return sorted({each["Name"] for each in volumes}) + [short(v["ID"]) for v in volumes if typed]


def find_volume(client: Client, typed: str, node: str | None) -> Json:
    """An old or unfinished copy is found only by its id, or by its node."""
    listed = list_volumes(client, node, with_copies=True)
    names = {each["Name"] for each in listed if not _is_spare(each)}
    volumes = [
        each
        for each in listed
        if not _is_spare(each)
        or each["ID"].startswith(typed)
        or (node is not None and each["Name"] not in names)
    ]
    return by_id_or_name("volume", typed, volumes, "{0[Name]} on {0[NodeName]}".format)


def list_claims(client: Client) -> list[Json]:
    return client.get(route("volumes", "claims")) or []


def claimant(claim: Json) -> str:
    """The name of the slot that holds a claim."""
    return f"{claim['JobID']}.{claim['TaskGroupName']}[{claim['Slot']}]"


def _is_spare(volume: Json) -> bool:
    return volume["State"] in ("incoming", "retired")
