"""What a node does for a task around its driver: files, variables, checks, logs and the keeper."""
