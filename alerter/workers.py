"""Threads that repeat a job. They wait on the monotonic clock, so setting the time cannot stop them."""

import logging
import threading
import time
from collections.abc import Callable

from crisis_alert.errors import describe

log = logging.getLogger(__name__)

Job = Callable[[], object]
POLL_SECONDS = 0.25
"""A worker that nothing wakes looks for work this often."""


def guarded(job: Job) -> object:
    """A worker outlives any failure. What the failure leaves undone stays in its row, where the watchdog sees it."""
    try:
        return job()
    except Exception as error:
        log.error("job.failed job=%s error=%s", getattr(job, "__qualname__", "job"), describe(error))
        return None


class Workers:
    """Each job has a thread to itself, so none can hold up another."""

    def __init__(self) -> None:
        self.stopping = threading.Event()
        self._threads: list[threading.Thread] = []

    def every(self, seconds: float, job: Job) -> None:
        def work() -> None:
            started = time.monotonic()
            guarded(job)
            self.stopping.wait(started + seconds - time.monotonic())

        self._repeat(work)

    def on_wake_up(self, woken: threading.Event, step: Job, pace: float = 0) -> None:
        """Run `step` until it finds no work, then sleep until woken or a short time has passed.

        A step that found work is followed no sooner than `pace` seconds after its start.
        """

        def work() -> None:
            woken.clear()
            started = time.monotonic()
            if guarded(step):
                self.stopping.wait(started + pace - time.monotonic())
            else:
                woken.wait(POLL_SECONDS)

        self._repeat(work)

    def _repeat(self, work: Job) -> None:
        def loop() -> None:
            while not self.stopping.is_set():
                work()

        self._threads.append(threading.Thread(target=loop, daemon=True))
        self._threads[-1].start()

    def all_alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def stop(self) -> None:
        """Finish what is under way, and take nothing new."""
        self.stopping.set()
        for thread in self._threads:
            thread.join()
