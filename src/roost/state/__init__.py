"""The cluster's records in memory, drafts of changes to them, and their stored form."""
