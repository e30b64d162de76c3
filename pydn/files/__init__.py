"""Plumbing for files of any kind: reading, text, atomic writes and the cache."""
