"""Assesses texts with `full` in a process of its own, on any checkout. It uses only the documented Python API."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

FIELDS = ("probability", "decision", "category", "passed_filter")


def assess_in(checkout: Path, texts: list[str], earlier: Sequence[str] = ()) -> SimpleNamespace:
    """With `assessments`, and the `seconds`, `cpu_seconds` and peak `megabytes` that they took.

    `earlier` texts are assessed first, and take `earlier_seconds`. They pay for whatever is loaded on first use.
    """
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve()), "ORT_DISABLE_TELEMETRY": "1"}
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(
        command, input=json.dumps([earlier, texts]).encode(), env=environment, stdout=subprocess.PIPE, check=True
    )
    return json.loads(done.stdout, object_hook=lambda fields: SimpleNamespace(**fields))


def main() -> None:
    from crisis_alert import Detector

    (earlier, texts), detector = json.load(sys.stdin), Detector.load()
    loaded = time.perf_counter()
    detector.assess_many(earlier)
    started, cpu_started = time.perf_counter(), time.process_time()
    found = detector.assess_many(texts)
    result = {
        "seconds": time.perf_counter() - started,
        "earlier_seconds": started - loaded,
        "cpu_seconds": time.process_time() - cpu_started,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "assessments": [{name: getattr(each, name) for name in FIELDS} for each in found],
    }
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
