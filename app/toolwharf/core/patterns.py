"""Patterns over names: `*` is any run of characters, and all else stands for itself."""

import fnmatch
import re
from collections.abc import Iterable
from functools import lru_cache


def matches(patterns: Iterable[str], *names: str) -> bool:
    """Tell whether any pattern covers the whole of any name."""
    return any(_compile(pattern).match(name) for pattern in patterns for name in names)


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> re.Pattern[str]:
    # Paths hold "[" and "?", so only the star keeps its meaning.
    return re.compile(fnmatch.translate(re.sub(r"[\[?]", r"[\g<0>]", pattern)))
