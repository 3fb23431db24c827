"""A node's connection to its servers: joining, the link, and the calls that come over it."""
