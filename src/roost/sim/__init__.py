"""Simulated parts of a cluster, which run the real decision code."""
