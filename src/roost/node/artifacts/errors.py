"""Why a task does not get an artifact."""


class ArtifactError(Exception):
    """Its text holds no password, header, key or query."""

    def __init__(self, reason: str, *, transient: bool = False) -> None:
        super().__init__(reason)
        self.transient = transient  # Such as a server that is down, unlike one without the file.

    def of(self, subject: str) -> "ArtifactError":
        return ArtifactError(f"{subject}: {self}", transient=self.transient)
