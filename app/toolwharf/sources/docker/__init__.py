"""Containers that declare themselves as sources, by their labels."""
