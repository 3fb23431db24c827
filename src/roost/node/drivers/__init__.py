"""Drivers. Each turns a task's `config` into a command for the keeper to run."""
