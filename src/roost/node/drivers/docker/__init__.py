"""Runs a container image, on the same runtime as `exec` and with no daemon."""

from roost.node.drivers.docker.config import image_request

__all__ = ["image_request"]
