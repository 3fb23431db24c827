"""The leader's part in backups. Only servers have the repository's secrets, or need to reach it.

A node sends a volume as a tar stream, and the leader pipes that into restic.
"""
