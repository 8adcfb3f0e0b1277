"""What each signal adds to a tool's score: with keywords alone, and with vectors.

The table is printed by diagnostics/fit_search.py. Fit it again after changing a signal.
"""

WEIGHTS: dict[str, tuple[float, float]] = {
    "words": (2.5, 0.9),
    "own words": (3.9, -1.2),
    "collection": (4.8, 2.9),
    "request covered": (2.8, 2.9),
    "head covered": (4.5, 3.1),
    "intent": (1.5, 1.3),
    "intent, rest": (3.4, 3.4),
    "rest": (-4.5, -3.8),
    "depth": (-1.7, -1.8),
    "richness": (1.2, 1.3),
    "bulk": (-1.3, -1.5),
    "twin": (-2.6, -2.7),
    "search": (0.3, -0.2),
    "deprecated": (-0.3, -0.5),
    "parameters, named": (1.0, 1.0),
    "parameters, id": (1.5, 1.1),
    "own": (0.6, 1.9),
    "meaning": (0.0, 13.6),
    "meaning, rest": (0.0, -0.3),
    "meaning of tag": (0.0, 1.7),
}
