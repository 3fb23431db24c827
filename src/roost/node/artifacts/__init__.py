"""Downloads a task's artifacts.

An artifact is first gathered in a private folder beside the task's, where it is checked and
unpacked. Only one that is whole and harmless is then moved to its destination.
"""


class ArtifactError(Exception):
    """Its text holds no password, header, key or query."""

    def __init__(self, reason: str, *, transient: bool = False) -> None:
        super().__init__(reason)
        self.transient = transient  # Such as a server that is down, unlike one without the file.

    def of(self, subject: str) -> "ArtifactError":
        return ArtifactError(f"{subject}: {self}", transient=self.transient)
