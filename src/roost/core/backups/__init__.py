"""Backups: when they are due, what goes into them, and how they come back."""
