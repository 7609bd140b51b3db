"""Assesses any number of texts in order and in flat memory: on this machine's cores, or on a Dask cluster."""

import multiprocessing
import signal
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from crisis_alert.detection.assessment import Assessment, Pipeline
from crisis_alert.detection.conversation import Context
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.spec import DetectorSpec
from crisis_alert.errors import CrisisAlertError, describe
from crisis_alert.threads import usable_cores

type _Row[Item] = tuple[Item, str, Context | None]
"""An item, its text and the turns before it. With None for those it is passed through, and not assessed."""

_BATCH_TEXTS = {Pipeline.FULL: 200}
_DEFAULT_BATCH_TEXTS = 1000
_BATCH_CHARACTERS = 500_000
_REMEMBERED_TEXTS = 20_000
_REMEMBERED_CHARACTERS = 2_000
_loading = threading.Lock()


def load(spec: DetectorSpec) -> Detector:
    try:
        return Detector(spec)
    except CrisisAlertError as error:
        if spec.pipeline is not Pipeline.FULL:
            raise
        raise CrisisAlertError(f"{str(error).rstrip('.')}. To go on without BERT, use --pipeline lasso") from None


@lru_cache(maxsize=1)
def _for_run(spec: DetectorSpec, run: uuid.UUID) -> tuple[Detector, dict[object, Any]]:
    """The detector, and its first results by text, since an archive repeats itself: "Thank you!", form letters.

    A long-lived worker loads the folder afresh for each run, since it may have been retrained.
    """
    return load(spec), {}


@dataclass(repr=False)  # Dask logs the arguments of a task that fails.
class _Batch[Result]:
    spec: DetectorSpec
    run: uuid.UUID
    texts: list[str]
    before: list[Context]
    keep: Callable[[Assessment], Result]


def _assess[Result](batch: _Batch[Result]) -> tuple[str, list[Result]]:
    with _loading:
        detector, seen = _for_run(batch.spec, batch.run)
    # A message with earlier turns is known by both. Any other is known by its text, which is quicker.
    keys = [(text, before) if before else text for text, before in zip(batch.texts, batch.before, strict=True)]
    fresh = {key: at for at, key in enumerate(keys) if key not in seen}
    assessed = detector.assess_many(
        [batch.texts[at] for at in fresh.values()], [batch.before[at] for at in fresh.values()]
    )
    results = dict(zip(fresh, map(batch.keep, assessed), strict=True))
    if len(seen) < _REMEMBERED_TEXTS:
        seen.update((key, results[key]) for key in fresh if isinstance(key, str) and len(key) <= _REMEMBERED_CHARACTERS)
    return detector.model_version, [results[key] if key in results else seen[key] for key in keys]


def assess_stream[Item, Result](
    spec: DetectorSpec,
    rows: Iterable[_Row[Item]],
    keep: Callable[[Assessment], Result],
    *,
    dask: str | None = None,
) -> Iterator[list[tuple[Item, Result | None]]]:
    """Batches of items, each with what `keep` takes from its assessment. `keep` runs in the workers."""
    size, run = _BATCH_TEXTS.get(spec.pipeline, _DEFAULT_BATCH_TEXTS), uuid.uuid4()

    def to_assess(batch: list[_Row[Item]]) -> _Batch[Result]:
        texts = [text for _, text, before in batch if before is not None]
        return _Batch(spec, run, texts, [before for _, _, before in batch if before is not None], keep)

    work = ((batch, to_assess(batch)) for batch in _batches(rows, size))
    versions = set()
    for batch, (version, results) in _on_cluster(dask, work) if dask else _on_this_machine(spec, work):
        versions.add(version)
        if len(versions) > 1:
            raise CrisisAlertError(f"The workers hold different models: {', '.join(sorted(versions))}")
        in_order = iter(results)
        yield [(item, None if before is None else next(in_order)) for item, _, before in batch]


def _batches[Item](rows: Iterable[_Row[Item]], size: int) -> Iterator[list[_Row[Item]]]:
    batch: list[_Row[Item]] = []
    characters = 0
    for row in rows:
        batch.append(row)
        characters += len(row[1])
        if len(batch) == size or characters > _BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


type _Work[Item, Result] = Iterator[tuple[Item, _Batch[Result]]]
type _Done[Item, Result] = Iterator[tuple[Item, tuple[str, list[Result]]]]


def _on_this_machine[Item, Result](spec: DetectorSpec, work: _Work[Item, Result]) -> _Done[Item, Result]:
    cores = usable_cores()
    # BERT's own threads already use every core. Otherwise the first batches run here: a small file needs no
    # workers, and forked ones inherit the loaded model.
    here = None if spec.pipeline is Pipeline.FULL or cores == 1 else 2
    for items, batch in islice(work, here):
        yield items, _assess(batch)
    with ProcessPoolExecutor(
        cores,
        mp_context=multiprocessing.get_context("fork" if sys.platform == "linux" else None),
        initializer=signal.signal,
        initargs=(signal.SIGINT, signal.SIG_IGN),
    ) as pool:
        try:
            yield from _in_order(pool, work, lambda: 2 * cores)
        except BrokenExecutor:
            raise CrisisAlertError("A scoring process was killed, perhaps for lack of memory") from None


def _on_cluster[Item, Result](address: str, work: _Work[Item, Result]) -> _Done[Item, Result]:
    with _cluster(address) as (executor, threads):
        yield from _in_order(executor, work, lambda: 2 * max(1, threads()))


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, Callable[[], int]]]:
    try:
        from distributed import Client
    except ImportError:
        raise CrisisAlertError("--dask needs the extra: pip install 'crisis-alert[dask]'") from None
    try:
        client = Client(address, timeout=10)
        client.wait_for_workers(1, timeout=60)
    except (OSError, ValueError) as error:
        raise CrisisAlertError(f"Found no Dask scheduler with workers at {address} ({describe(error)})") from None
    with client:
        yield client.get_executor(pure=False), lambda: sum(client.nthreads().values())


def _in_order[Item, Result](
    executor: Executor, work: _Work[Item, Result], ahead: Callable[[], int]
) -> _Done[Item, Result]:
    """Only a few batches are in flight, so that memory does not grow with the input."""
    pending: deque[tuple[Item, Future[tuple[str, list[Result]]]]] = deque()
    for items, batch in work:
        pending.append((items, executor.submit(_assess, batch)))
        while len(pending) > ahead():
            items, future = pending.popleft()
            yield items, future.result()
    for items, future in pending:
        yield items, future.result()
