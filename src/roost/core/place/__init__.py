"""Where an allocation goes. All nodes are filtered and scored at once, as arrays."""
