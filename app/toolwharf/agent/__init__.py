"""Agents and their turns. The only home of Google ADK."""
