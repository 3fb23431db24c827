"""Addresses, service addresses, ingress ports, and the fences that make reuse safe."""
