"""The headers by which a client tells one cluster from another, and finds its other servers."""

CLUSTER_HEADER = "X-Roost-Cluster"
SERVERS_HEADER = "X-Roost-Servers"  # URLs, with commas.
