"""The rules that a run must keep, one file for each. What is right, they work out alone."""
