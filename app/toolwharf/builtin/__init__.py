"""The tools that every instance has."""
