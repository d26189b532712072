"""Runs the methods that a model defines with ``async def``. It is imported only for such a model."""

from __future__ import annotations

import asyncio
import threading
from typing import Any, Callable, Coroutine


class Coroutines:
    """Keeps one event loop for the life of the worker, so that objects that a model binds to it stay usable."""

    def __init__(self, overlap: bool) -> None:
        self._loop = asyncio.new_event_loop()
        self._overlap = overlap
        if overlap:
            threading.Thread(target=self._loop.run_forever, daemon=True).start()

    def finish(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        if self._overlap:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        return self._loop.run_until_complete(coroutine)

    def start(self, coroutine: Coroutine[Any, Any, Any], on_error: Callable[[BaseException], None]) -> None:
        """Schedules a coroutine without waiting for it, so that a decoupled model runs requests concurrently."""

        async def watched() -> None:
            try:
                await coroutine
            except (Exception, SystemExit) as error:
                on_error(error)

        asyncio.run_coroutine_threadsafe(watched(), self._loop)
