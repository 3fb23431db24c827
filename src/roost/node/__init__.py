"""The agent: a node's link to its server, its files, and the drivers that run its tasks."""
