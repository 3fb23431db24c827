"""Building a stack's images on this machine, and sending them to the cluster."""
