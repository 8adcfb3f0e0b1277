"""A task, and how it is judged: by the resulting state and an exact value, never by a model."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

# Everything about a service that a task may change, as one flat table.
Facts = dict[str, object]

_NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?")


@dataclass(frozen=True)
class Task:
    name: str
    question: str
    # What the answer must hold, and wrong answers that it must not hold as well.
    says: tuple[str | float, ...] = ()
    never_says: tuple[str, ...] = ()
    # The only facts that may change, and their new values. None: the fact is gone.
    changes: Facts = field(default_factory=dict)

    def faults(self, answer: str, before: Facts, after: Facts) -> list[str]:
        """Why the task is failed. Empty if it is passed."""
        wanted = before | self.changes
        return [
            *(f"does not say {each}" for each in self.says if not _holds(answer, each)),
            *(f"says {each}" for each in self.never_says if _holds(answer, each)),
            *(
                f"{name} is {after.get(name)!r}, not {wanted.get(name)!r}"
                for name in sorted(wanted | after)
                if after.get(name) != wanted.get(name)
            ),
        ]


def _holds(answer: str, value: str | float) -> bool:
    if isinstance(value, str):
        return bool(re.search(rf"\b{re.escape(value)}(?:e?s)?\b", answer, re.IGNORECASE))
    numbers = (Decimal(text.replace(",", "")) for text in _NUMBER.findall(answer))
    return Decimal(str(value)) in numbers
