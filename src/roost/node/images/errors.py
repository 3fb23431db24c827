"""Why an image could not be had."""


class ImageError(Exception):
    """Its text is fit for a task event: plain words, and never a secret."""

    def __init__(self, message: str, *, transient: bool = False) -> None:
        super().__init__(message)
        self.transient = transient
        """Whether the same request may succeed later with nothing changed."""


class DiskFull(ImageError):
    def __init__(self) -> None:
        super().__init__("the disk that holds this node's images is full")


class LoginRefused(ImageError):
    """The registry wants a login, or a better one."""
