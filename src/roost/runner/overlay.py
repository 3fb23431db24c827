"""A node's picture of the overlay, kept up from the server's changes."""

from collections.abc import Collection, Hashable
from operator import attrgetter
from typing import TypeVar

from roost.model.overlay import Overlay

Entry = TypeVar("Entry")


def updated(view: Overlay, news: Overlay) -> Overlay:
    gone_addresses = [each.address for each in news.removed_services]
    return Overlay(
        cluster_range=news.cluster_range,
        networks=_merged(view.networks, "name", news.removed_networks, news.networks),
        peers=_merged(view.peers, "node_id", news.removed_peers, news.peers),
        services=_merged(view.services, "address", gone_addresses, news.services),
        members=_merged(view.members, "id", news.removed_members, news.members),
        jobs=_merged(view.jobs, "job", news.removed_jobs, news.jobs),
    )


def _merged(
    known: tuple[Entry, ...], key: str, gone: Collection[Hashable], new: tuple[Entry, ...]
) -> tuple[Entry, ...]:
    """Removals come first: a name or an address may go and come back in one message."""
    if not (gone or new):
        return known
    key_of = attrgetter(key)
    entries = dict(zip(map(key_of, known), known, strict=True))
    for each in gone:
        entries.pop(each, None)
    entries.update(zip(map(key_of, new), new, strict=True))
    return tuple(entries.values())
