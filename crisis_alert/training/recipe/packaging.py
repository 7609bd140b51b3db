"""Makes a whole model of the trained readers: the Lasso beside them, and the calibration of their fusion."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crisis_alert.detection.assessment import Category, Pipeline
from crisis_alert.detection.encoder.files import OPTIONAL_READERS
from crisis_alert.detection.encoder.fusion import Fusion
from crisis_alert.detection.encoder.scorer import BertScorer
from crisis_alert.detection.lasso.model import LassoModel
from crisis_alert.detection.reading import MessageReader
from crisis_alert.detection.scorers import FusedScorer
from crisis_alert.detection.spec import BERT_FOLDER, DetectorSpec
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.training.calibrating import calibrate
from crisis_alert.training.recipe.halves import half_rows
from crisis_alert.training.recipe.readers import Size

LASSO_WEIGHT = 0.5
# The rows that are presumed routine were never searched for these.
_UNLABELLED = frozenset({Category.MEDICAL_EMERGENCY})


def package_readers(readers: Mapping[str, Path], data: Path, out: Path) -> str:
    """The slope, the intercept and the review band's floor come from the English rows of the develop half."""
    rows = [row for row in half_rows(data / "messages" / "dev", "develop") if row["source"] != "spanish_tweets"]
    folder = out / BERT_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(readers[Size.QUICK], folder)
    for name in readers.keys() & OPTIONAL_READERS:
        shutil.copytree(readers[name], folder / name)
    bert, lasso = BertScorer.load(folder), LassoModel.load(out)
    uncalibrated = Fusion(lasso.calibrations[Pipeline.LASSO], bert.version, LASSO_WEIGHT)
    scorer = FusedScorer(DetectorSpec(Pipeline.FULL, without=_UNLABELLED), lasso, bert, uncalibrated)
    fused = scorer.fused(list(map(MessageReader(TermList()).read, (row["text"] for row in rows))))
    calibration = calibrate([each.score for each in fused], [row["label"] == "1" for row in rows])
    return replace(uncalibrated, calibration=calibration).save(folder)
