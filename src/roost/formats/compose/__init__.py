"""Reads Compose files into a project, in the long form of the Compose specification."""

from roost.formats.compose.loading import load
from roost.formats.compose.project import InvalidProject, Place, Project

__all__ = ["InvalidProject", "Place", "Project", "load"]
