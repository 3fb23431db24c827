"""What should change in a group. Nothing here writes, or chooses a node."""
