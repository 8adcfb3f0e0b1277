"""Folders of code and text that people hand over: what toolsets and skills have in common."""
