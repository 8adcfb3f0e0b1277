"""Which weights the text after `embedded/` asks for."""

import re
from dataclasses import dataclass
from pathlib import Path

DEFAULT_REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
_REPOSITORY = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?::([\w.-]+))?", re.ASCII)


@dataclass(frozen=True)
class HubWeights:
    repository: str
    # Part of a GGUF file's name, such as Q8_0.
    variant: str = ""

    def __str__(self) -> str:
        return f"{self.repository}:{self.variant}" if self.variant else self.repository


def parse_weights(name: str) -> HubWeights | Path:
    """Raises ValueError, with the remedy, for what is neither a repository nor a file."""
    if match := _REPOSITORY.fullmatch(name or DEFAULT_REPOSITORY):
        repository, variant = match.groups("")
        if not repository.lower().endswith(".gguf"):
            return HubWeights(repository, variant)
    if not name.lower().endswith(".gguf"):
        raise ValueError(
            f"{name!r} is neither a hub repository nor a .gguf file: write "
            f"embedded/{DEFAULT_REPOSITORY} or embedded/./model.gguf"
        )
    # The slash after "embedded" may double as the start of an absolute path.
    for path in (Path(name).expanduser(), Path("/", name)):
        if path.is_file():
            return path.resolve()
    raise ValueError(f"there is no file {name}: give the path of a .gguf file that exists")
