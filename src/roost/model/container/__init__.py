"""The `config` of a task that runs an image. Job review, placement and the driver all read it."""
