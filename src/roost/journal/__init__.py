"""Where commits are made durable."""
