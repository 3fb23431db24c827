"""Every decision about the cluster. It is given the time and its randomness, and does no I/O."""
