"""Runs a container image, on the same runtime as `exec` and with no daemon."""

from roost.node.drivers.docker.config import image_request
from roost.node.drivers.docker.driver import Docker

__all__ = ["Docker", "image_request"]
