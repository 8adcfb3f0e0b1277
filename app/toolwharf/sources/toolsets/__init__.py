"""Stored Python functions as tools, run in the sandbox."""
