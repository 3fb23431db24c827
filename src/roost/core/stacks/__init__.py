"""Stacks: applying one whole, and its revisions. A controller does what takes time."""
