"""What each signal adds to a tool's score: with keywords alone, and with vectors.

The table is printed by diagnostics/search_queries/fit.py. Fit it again after changing a signal.
"""

WEIGHTS: dict[str, tuple[float, float]] = {
    "words": (4.4, 0.4),
    "words of collection": (5.4, 2.2),
    "request covered": (3.4, 2.9),
    "subject covered": (1.5, 0.3),
    "head covered": (2.7, 1.9),
    "object": (1.0, 1.5),
    "intent": (1.5, 1.3),
    "intent, rest": (4.0, 3.8),
    "rest": (-5.2, -4.0),
    "depth": (-1.6, -1.8),
    "richness": (1.0, 1.3),
    "bulk": (-1.6, -1.6),
    "twin": (-2.5, -2.7),
    "parameters, named": (0.9, 1.0),
    "parameters, id": (0.8, 0.5),
    "own": (1.3, 1.4),
    "meaning": (0.0, 13.7),
    "meaning, rest": (0.0, -0.8),
    "meaning of tag": (0.0, 2.2),
}
