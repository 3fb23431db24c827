"""The node's store of container images. skopeo fetches them, and umoci unpacks them."""

from roost.node.images.image import Healthcheck, Image, ImageConfig
from roost.node.images.request import ImageError, ImageRequest, Login, OnProgress, Progress
from roost.node.images.store import ImageStore

__all__ = [
    "Healthcheck",
    "Image",
    "ImageConfig",
    "ImageError",
    "ImageRequest",
    "ImageStore",
    "Login",
    "OnProgress",
    "Progress",
]
