"""Where the benchmarks find the public data."""

import os
from pathlib import Path

from crisis_alert.training.recipe.halves import Half, half_rows

_CLONE = Path(__file__).resolve().parents[1]
_SHARED = _CLONE.parent / "shared" / "data"
# The Makefile has the same rule.
DATA = Path(os.environ.get("DATA") or (_SHARED if _SHARED.exists() else _CLONE / "data")).resolve()


def dev_rows(half: Half, folder: str = "messages/dev") -> list[dict[str, str]]:
    return half_rows(DATA / folder, half)
