"""Why a task does not get an artifact."""


class ArtifactError(Exception):
    """Its text holds no password, header, key or query."""
