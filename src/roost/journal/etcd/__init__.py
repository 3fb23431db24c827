"""The journal of several servers."""
