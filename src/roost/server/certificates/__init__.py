"""Gets the certificates of routed host names. Its modules load only once routing is on."""
