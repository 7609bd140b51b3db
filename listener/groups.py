"""Lets requests that come together share one visit to a thread, and so one commit."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

_PATIENCE_SECONDS = 0.05
"""The longest that a group waits for the one before it, which may be waiting for a lock."""
_THREADS = 40


class Groups[Item, Result]:
    """An item starts at once if nothing is under way. Those that come meanwhile form the next group.

    `work` gives each item's result, or fails as a whole. Each item is then tried alone, so it must be safe to repeat.
    """

    def __init__(self, work: Callable[[list[Item]], list[Result]], most: int) -> None:
        self._work = work
        self._most = most
        self._threads = ThreadPoolExecutor(_THREADS)
        self._gathering: list[Item] | None = None
        self._latest: asyncio.Task[list[Result]] | None = None

    async def together(self, item: Item) -> Result:
        if self._latest is None or self._gathering is None or len(self._gathering) == self._most:
            self._gathering = []
            self._latest = asyncio.create_task(self._run(self._gathering, after=self._latest))
        group, place = self._gathering, len(self._gathering)
        group.append(item)
        try:
            return (await asyncio.shield(self._latest))[place]
        except Exception:
            if len(group) == 1:
                raise
        return await self.alone(item)  # The fault may have been another item's.

    async def alone(self, item: Item) -> Result:
        return (await self._start([item]))[0]

    async def _run(self, group: list[Item], after: asyncio.Task[list[Result]] | None) -> list[Result]:
        if after and not after.done():
            await asyncio.wait([after], timeout=_PATIENCE_SECONDS)
        del after  # A failure's traceback keeps this frame, and through it every failed group before.
        if self._gathering is group:
            self._gathering = None
        return await self._start(group)

    def _start(self, group: list[Item]) -> asyncio.Future[list[Result]]:
        return asyncio.get_running_loop().run_in_executor(self._threads, self._work, group)
