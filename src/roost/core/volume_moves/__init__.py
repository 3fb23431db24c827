"""Moving volumes between nodes: what must go together, where it can go, and the steps."""
