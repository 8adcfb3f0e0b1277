"""Keeps vectors between runs, by the hash of the model and the text."""

import hashlib
import logging
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)

# About 100 MB with the default model, and room for 50,000 tools.
MAX_VECTORS = 100_000
_BUSY_SECONDS = 5


class VectorCache:
    """Several processes may share the file. A cache that fails costs only time."""

    def __init__(
        self, folder: Path, model_files: Iterable[Path], *, max_vectors: int = MAX_VECTORS
    ) -> None:
        self._path = folder / "vectors.sqlite"
        self._max_vectors = max_vectors
        self._has_warned = False
        self._model = hashlib.sha256()
        for file in model_files:
            with file.open("rb") as opened:
                self._model.update(hashlib.file_digest(opened, "sha256").digest())

    def get(self, texts: Sequence[str]) -> dict[str, bytes]:
        keys = {self._key(text): text for text in texts}
        marks = ", ".join("?" * len(keys))
        rows = self._execute(f"SELECT key, data FROM vectors WHERE key IN ({marks})", list(keys))
        return {keys[key]: data for key, data in rows}

    def put(self, vectors: Mapping[str, bytes]) -> None:
        """Store vectors, and forget the oldest ones past the limit."""
        if not vectors:
            return
        values = [value for text, data in vectors.items() for value in (self._key(text), data)]
        self._execute(f"REPLACE INTO vectors VALUES {', '.join(['(?, ?)'] * len(vectors))}", values)
        self._execute(
            "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?",
            [self._max_vectors],
        )

    def _key(self, text: str) -> bytes:
        digest = self._model.copy()
        digest.update(text.encode(errors="replace"))
        return digest.digest()[:16]

    def _execute(self, statement: str, values: Sequence[object]) -> list[Any]:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, data BLOB)")
                return database.execute(statement, values).fetchall()
        except (OSError, sqlite3.Error) as error:
            if not self._has_warned:
                logger.warning(
                    "Search cannot keep vectors in %s (%s), so each start computes them again. "
                    "Make the folder writable, or delete the file if it is damaged.",
                    self._path,
                    error,
                )
            self._has_warned = True
            return []
