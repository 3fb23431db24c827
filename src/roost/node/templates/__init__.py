"""Renders a task's templates into its folder, and keeps them up to date."""

from roost.formats.templates import TemplateError
from roost.node.templates.source import ServerSource
from roost.node.templates.task_templates import Change, TaskTemplates

__all__ = ["Change", "ServerSource", "TaskTemplates", "TemplateError"]
