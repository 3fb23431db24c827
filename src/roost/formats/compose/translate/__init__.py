"""Turns a Compose project into jobs, and the networks, volumes and variables that they need."""

from roost.formats.compose.translate.files import externals
from roost.formats.compose.translate.stack import (
    External,
    Secrets,
    Stack,
    StackNetwork,
    StackVariable,
    StackVolume,
)
from roost.formats.compose.translate.translation import translate

__all__ = [
    "External",
    "Secrets",
    "Stack",
    "StackNetwork",
    "StackVariable",
    "StackVolume",
    "externals",
    "translate",
]
