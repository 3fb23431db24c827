"""A server: the single writer, its nodes' sessions, and what readers wait on."""
