"""Roost, a workload orchestrator. Its public surface is the command line and the HTTP API."""

__version__ = "0.2.0"
