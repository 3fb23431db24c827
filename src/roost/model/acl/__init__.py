"""Access control: what policies say, who holds them, and what they add up to."""
