"""Renders a task's templates into its folder, and keeps them up to date.

Only `source` is imported before a task has a template: the language is slow to load.
"""
