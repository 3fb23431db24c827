"""A node's part in routing: the configuration of its proxy, which runs as a task."""
