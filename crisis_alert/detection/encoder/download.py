"""One file from the model hub. Its progress shows as a bar on a terminal, and otherwise in the log."""

import logging
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.utils.tqdm import tqdm

log = logging.getLogger(__name__)


def download(encoder: str, revision: str, file: str) -> Path:
    log.info("encoder.downloading name=%s file=%s", encoder, file)

    class Progress(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"desc": file})  # type: ignore[no-untyped-call]
            self._done, self._size = options.get("initial", 0), options.get("total") or 0

        def update(self, n: float | None = 1) -> Any:
            before, self._done = self._done, self._done + (n or 0)
            if self.disable and self._size > 1e6 and 10 * self._done // self._size > 10 * before // self._size:
                log.info("encoder.progress file=%s mb=%.0f/%.0f", file, self._done / 1e6, self._size / 1e6)
            return super().update(n)

    return Path(hf_hub_download(encoder, file, revision=revision, tqdm_class=Progress))
