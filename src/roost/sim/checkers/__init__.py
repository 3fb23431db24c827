"""The rules that a run must keep, one file for each. They use none of the core's own logic."""
