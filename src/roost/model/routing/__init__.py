"""Routing by host name: what jobs ask for, what the cluster stores, and what nodes are told."""
