"""The blend beside both baselines, in five deals of the folds: `python -m benchmarks.notes_risk`."""

import numpy as np

from benchmarks.dev_data import DATA
from crisis_alert.evaluation.statistics import delong_auc
from crisis_alert.notes.cohort import ALL, WINDOW, read_cohort
from crisis_alert.notes.concepts import ConceptList
from crisis_alert.notes.evaluating import BOOTSTRAP_SAMPLES, Variant, cross_validate, training_samples

VARIANTS = [Variant.TFIDF, Variant.TFIDF_JOINED, Variant.BLEND]
# The blend was designed on seeds 101 to 103.
SEEDS = range(5)


def main() -> None:
    cohort = read_cohort(DATA / "notes" / "cssrs_500.csv", WINDOW, labelled=True)
    samples = training_samples(cohort, ConceptList.built_in())
    labels = samples[ALL].labels
    scores = np.array([[result.scores for result in cross_validate(samples, VARIANTS, seed)] for seed in SEEDS])

    def aucs(patients: np.ndarray) -> np.ndarray:
        return np.array([[delong_auc(labels[patients], row[patients]).value for row in deal] for deal in scores])

    for variant, row in zip(VARIANTS, aucs(np.arange(len(labels))).T, strict=True):
        print(f"{variant:<14} mean AUC {row.mean():.3f}, by seed {row.round(3)}")
    draws = np.random.default_rng(0).integers(len(labels), size=(BOOTSTRAP_SAMPLES, len(labels)))
    gains = [np.diff(aucs(patients).mean(axis=0))[-1] for patients in draws]
    print(f"blend less tfidf-joined, 95% interval over patients: {np.quantile(gains, [0.025, 0.975]).round(3)}")


if __name__ == "__main__":
    main()
