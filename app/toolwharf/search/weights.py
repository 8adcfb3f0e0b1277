"""What each signal adds to a tool's score: with keywords alone, and with vectors.

The table is printed by diagnostics/search_queries/fit.py. Fit it again after changing a signal.
"""

WEIGHTS: dict[str, tuple[float, float]] = {
    "words": (4.2, -0.0),
    "words of collection": (5.3, 2.1),
    "request covered": (3.3, 3.4),
    "subject covered": (1.5, 0.3),
    "head covered": (2.8, 2.2),
    "object": (1.1, 1.3),
    "intent": (1.4, 1.2),
    "intent, rest": (3.7, 3.6),
    "rest": (-5.1, -3.9),
    "depth": (-1.7, -1.8),
    "richness": (1.0, 1.2),
    "bulk": (-1.5, -1.6),
    "twin": (-2.5, -2.8),
    "deprecated": (-0.6, -0.5),
    "parameters, named": (0.9, 0.9),
    "parameters, id": (1.6, 1.1),
    "own": (1.3, 1.5),
    "meaning": (0.0, 13.6),
    "meaning, rest": (0.0, -0.8),
    "meaning of tag": (0.0, 2.4),
}
