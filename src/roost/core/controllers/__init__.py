"""All that the cluster does by itself."""
