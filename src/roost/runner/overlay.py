"""A node's picture of the overlay, kept up from the server's changes."""

from roost.model.overlay import JobEntry, Member, NetworkEntry, Overlay, PeerEntry, ServiceEntry


def updated(view: Overlay, news: Overlay) -> Overlay:
    """Removals come first: a name or an address may go and come back in one message."""
    networks: dict[str, NetworkEntry] = {each.name: each for each in view.networks}
    peers: dict[str, PeerEntry] = {each.node_id: each for each in view.peers}
    services: dict[int, ServiceEntry] = {each.address: each for each in view.services}
    members: dict[str, Member] = {each.id: each for each in view.members}
    jobs: dict[str, JobEntry] = {each.job: each for each in view.jobs}
    for name in news.removed_networks:
        networks.pop(name, None)
    for node_id in news.removed_peers:
        peers.pop(node_id, None)
    for service in news.removed_services:
        services.pop(service.address, None)
    for id in news.removed_members:
        members.pop(id, None)
    for job in news.removed_jobs:
        jobs.pop(job, None)
    networks |= {each.name: each for each in news.networks}
    peers |= {each.node_id: each for each in news.peers}
    services |= {each.address: each for each in news.services}
    members |= {each.id: each for each in news.members}
    jobs |= {each.job: each for each in news.jobs}
    return Overlay(
        cluster_range=news.cluster_range,
        networks=tuple(networks.values()),
        peers=tuple(peers.values()),
        services=tuple(services.values()),
        members=tuple(members.values()),
        jobs=tuple(jobs.values()),
    )
