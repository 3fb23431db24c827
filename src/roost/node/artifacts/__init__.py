"""Downloads a task's artifacts.

An artifact is first gathered in a private folder beside the task's, where it is checked and
unpacked. Only one that is whole and harmless is then moved to its destination.
"""

from roost.node.artifacts.budget import Limits
from roost.node.artifacts.errors import ArtifactError
from roost.node.artifacts.fetching import fetch

__all__ = ["ArtifactError", "Limits", "fetch"]
