"""Spreading replicas onto new or returned nodes: which moves help, and in what order they fit."""
