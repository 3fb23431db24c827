"""A node's storage: its volumes, shared paths and free disk."""
