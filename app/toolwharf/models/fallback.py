"""Go on to the next model when one is busy or down."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from toolwharf.core.errors import ModelError
from toolwharf.models.failures import ModelUnavailable
from toolwharf.models.protocol import Delta, Model, ModelReply, ModelRequest

logger = logging.getLogger(__name__)

# With no fallback left, a provider that says when to come back is waited for, within these limits.
MAX_WAITS = 2
MAX_WAIT_SECONDS = 20


class FallbackModel:
    def __init__(self, models: Sequence[Model]) -> None:
        self._models = models

    async def complete(
        self, request: ModelRequest, on_delta: Callable[[Delta], None] | None = None
    ) -> ModelReply:
        has_spoken = False

        def relay(delta: Delta) -> None:
            nonlocal has_spoken
            has_spoken = has_spoken or delta.kind == "content"
            if on_delta:
                on_delta(delta)

        waiting, waits, failures = list(self._models), 0, []
        while True:
            model = waiting.pop(0)
            try:
                return await model.complete(request, relay if on_delta else None)
            except ModelError as error:
                failures.append(str(error))
                is_passing = isinstance(error, ModelUnavailable)
                # A fallback that is set up wrongly must not hide the ones after it.
                if waiting and not has_spoken and (is_passing or model is not self._models[0]):
                    logger.warning("%s Trying the next fallback.", error)
                    continue
                delay = error.retry_after_seconds if isinstance(error, ModelUnavailable) else None
                if has_spoken or delay is None or delay > MAX_WAIT_SECONDS or waits == MAX_WAITS:
                    if len(failures) == 1:
                        raise
                    raise ModelError(" ".join(dict.fromkeys(failures))) from error
            waits += 1
            waiting.append(model)
            await asyncio.sleep(delay)
