"""A reader that the quick one can do without, while it is loading or failing."""

import logging
from collections.abc import Sequence
from pathlib import Path

from crisis_alert.detection.encoder.files import LARGE, SCREEN, BertFolder, optional_base_folder
from crisis_alert.detection.encoder.fusion import BertInput
from crisis_alert.detection.encoder.outputs import Sentences
from crisis_alert.detection.encoder.reader import Reader, Spans
from crisis_alert.errors import CrisisAlertError, describe

log = logging.getLogger(__name__)

LOADING = "it is still loading"


class OptionalReader:
    def __init__(self, folder: Path, encoder: Path | None) -> None:
        """`folder` is one of the subfolders of a model's `bert/`, and names the reader."""
        self.name = folder.name
        self.trained = BertFolder.read(folder)
        if self.name != SCREEN and self.trained.manifest.rereading is None:
            raise CrisisAlertError(f"{folder} does not hold a {self.name} reader")
        self._encoder = encoder
        self._reader: Reader | None = None
        self.fault: str | None = LOADING

    def load(self) -> None:
        """Raises if it cannot. But an encoder folder made for fewer readers goes on working, with the error logged."""
        self.repair()
        if self.fault and (self._encoder is None or (self._encoder / self.name).exists()):
            raise CrisisAlertError(self.fault)

    def repair(self) -> None:
        """Load it, or see whether it works again. Scoring goes on meanwhile."""
        if self.fault is None:
            return
        try:
            reader = self._reader or self._new_reader()
            reader.read([BertInput("Hello.")])
        except Exception as error:
            self._reader = None
            self._note_fault(error)
        else:
            self._reader, self.fault = reader, None

    def read(self, inputs: Sequence[BertInput], wanted: Sequence[Spans] | None = None) -> list[Sentences]:
        """Nothing at all, if it cannot read."""
        if (reader := self._reader) is None:
            return []
        try:
            return reader.read(inputs, wanted)
        except Exception as error:
            self._note_fault(error)
            return []

    def _new_reader(self) -> Reader:
        base = optional_base_folder(self.trained.manifest.base, self._encoder, self.name)
        return Reader(self.trained, base, gives_states=self.name == LARGE)

    def _note_fault(self, error: Exception) -> None:
        self.fault = describe(error)
        log.error("%s_reader.failed error=%s", self.name, self.fault)
