"""Why a task does not get an artifact. No message holds a password, header, key or query."""


class ArtifactError(Exception):
    def __init__(self, sentence: str, *, transient: bool = False) -> None:
        super().__init__(sentence)
        self.transient = transient
        """Whether another try may go better, with the job as it is."""
