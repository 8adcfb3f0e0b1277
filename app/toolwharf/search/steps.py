"""Long work taken in short turns on a thread, so that it can be paced, shared and dropped."""

import asyncio
import logging
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from typing import Generic, TypeVar

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Steps(Generic[Result]):
    """Runs a generator that yields None until it yields its result.

    Anyone may take the next turn, and nothing runs once nobody does. The executor must have one
    thread, which keeps two turns from overlapping.
    """

    def __init__(
        self, steps: Iterator[Result | None], executor: Executor, *, turn_seconds: float
    ) -> None:
        self.result: Result | None = None
        self.error: Exception | None = None
        self._steps = steps
        self._executor = executor
        self._turn_seconds = turn_seconds

    @property
    def is_over(self) -> bool:
        return self.result is not None or self.error is not None

    async def take_turn(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._executor, self._turn)

    async def finish(self) -> Result | None:
        while not self.is_over:
            await self.take_turn()
        return self.result

    def _turn(self) -> None:
        deadline = time.monotonic() + self._turn_seconds
        try:
            while not self.is_over and time.monotonic() < deadline:
                self.result = next(self._steps)
        except Exception as error:
            logger.exception("Search could not index a source")
            self.error = error
