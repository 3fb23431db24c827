"""Nomad's HTTP API, one file for each resource, and the sockets that nodes dial."""
