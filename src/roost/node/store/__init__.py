"""What a node remembers of itself and its work."""
