"""Ranks the tools of a catalog for a request."""
