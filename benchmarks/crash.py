"""The long crash test, and then the drills. Usage: python -m benchmarks.crash [SEED]"""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from benchmarks.drills import Drills
from tests.support.crash import Crash

LOSSES = (
    *("unassessed", "undelivered", "labels_lost", "unexplained_duplicates", "leaks"),
    *("drills: undelivered", "restore: cases closed by stale cards"),
)

if __name__ == "__main__":
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 1
    with tempfile.TemporaryDirectory() as folder:
        drills = Drills(Path(folder))  # First, since it stops the run if a tool is missing.
        figures = asdict(Crash(Path(folder), messages=20_000, seconds=300, every=8, seed=seed).run())
        figures |= drills.run()
    for name, value in figures.items():
        print(f"{name:42}{value}")
    sys.exit(any(figures[name] for name in LOSSES) or figures["duplicates"] >= figures["crises"] / 200)
