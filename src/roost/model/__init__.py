"""The nouns that every other package shares. Nothing here does I/O or imports other packages."""
