"""The HTTP routes, in one file or folder for each resource."""
