"""Data on its way to or from this node, through the server."""
