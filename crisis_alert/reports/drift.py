"""Whether volume, alert rate or scores have moved from a baseline. It needs no labels."""

import math
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise

import numpy as np
from scipy.special import bdtr, chdtrc, chdtri

from crisis_alert.errors import CrisisAlertError
from crisis_alert.evaluation.statistics import clopper_pearson
from crisis_alert.reports.grouping import By, split_by
from crisis_alert.reports.period import DAY, MAX_DAYS, Period
from crisis_alert.reports.reliability import BANDS, band_of
from crisis_alert.reports.traffic import Figure, Traffic, count
from crisis_alert.reports.traffic_query import (
    FIRST_SENT,
    read_cells,
    traffic_of,
)
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import messages

# A shift counts only if it is both large and beyond chance: a big clinic makes every small change significant,
# and a small one makes large changes by luck.
RATIO = 1.5
STABILITY_INDEX = 0.1
CHANCE = 0.001
# And "steady" is said only on enough data to have seen a shift of this size.
GROSS_RATIO = 2
GROSS_INDEX = 0.25


class DriftVerdict(StrEnum):
    DRIFTED = "drifted"
    STEADY = "steady"
    TOO_FEW = "too_few_to_tell"


@dataclass(frozen=True)
class PeriodTraffic:
    days: float
    messages: int
    alerts: int
    messages_per_day: float | None
    alert_rate: Figure
    mean_probability: float | None

    @classmethod
    def measure(cls, traffic: Traffic, days: float) -> PeriodTraffic:
        messages, alerts = len(traffic), count(traffic.alerted)
        mean = float(traffic.probability.mean()) if messages else None
        return cls(days, messages, alerts, messages / days if days else None, clopper_pearson(alerts, messages), mean)


@dataclass(frozen=True)
class Shift:
    size: float | None = None
    """Recent over baseline; for scores, the population stability index. None with nothing to divide by."""
    drifted: bool = False
    verdict: DriftVerdict = DriftVerdict.TOO_FEW

    @classmethod
    def judge(cls, size: float | None, *, large: bool, chance: float, enough: bool) -> Shift:
        if large and chance < CHANCE:
            return cls(size, True, DriftVerdict.DRIFTED)
        return cls(size, False, DriftVerdict.STEADY if enough and not large else DriftVerdict.TOO_FEW)


@dataclass(frozen=True)
class ScoreBand:
    low: float
    high: float
    baseline: int
    recent: int


@dataclass(frozen=True)
class Drift:
    baseline: PeriodTraffic
    recent: PeriodTraffic
    volume: Shift
    alert_rate: Shift
    scores: Shift
    bands: list[ScoreBand]

    @classmethod
    def measure(cls, baseline: Traffic, baseline_days: float, recent: Traffic, recent_days: float) -> Drift:
        old, new = PeriodTraffic.measure(baseline, baseline_days), PeriodTraffic.measure(recent, recent_days)
        before, after = (np.bincount(band_of(each.probability), None, len(BANDS) - 1) for each in (baseline, recent))
        bands = [
            ScoreBand(low, high, was, now)
            for (low, high), was, now in zip(pairwise(BANDS), before.tolist(), after.tolist(), strict=True)
        ]
        volume = _rate_shift(old.messages, old.days, new.messages, new.days)
        alert_rate = _rate_shift(old.alerts, old.messages, new.alerts, new.messages)
        return cls(old, new, volume, alert_rate, _score_shift(bands), bands)


def _rate_shift(old: int, old_exposure: float, new: int, new_exposure: float) -> Shift:
    """The exact test of two Poisson rates: given the total, each count is binomial."""
    if not (old_exposure and new_exposure and old + new):
        return Shift()
    ratio = new / new_exposure / (old / old_exposure) if old else math.inf
    share = new_exposure / (old_exposure + new_exposure)
    chance = 2 * min(bdtr(new, old + new, share), bdtr(old, old + new, 1 - share))
    # The recent share of the total, had the rate halved or doubled. The 95% interval must rule out both.
    halved, doubled = (times * share / (times * share + 1 - share) for times in (1 / GROSS_RATIO, GROSS_RATIO))
    _, low, high = clopper_pearson(new, old + new)
    enough = halved < (low or 0) and (high or 1) < doubled
    return Shift.judge(ratio if old else None, large=not 1 / RATIO < ratio < RATIO, chance=chance, enough=enough)


def _score_shift(bands: list[ScoreBand]) -> Shift:
    counts = np.array([(band.baseline, band.recent) for band in bands if band.baseline + band.recent]).reshape(-1, 2)
    totals = counts.sum(axis=0)
    if not totals.all():
        return Shift()
    # Half a message in each band keeps an empty one from making the index infinite.
    old, new = ((counts + 0.5) / (counts + 0.5).sum(axis=0)).T
    index = float(((new - old) * np.log(new / old)).sum())
    # With no drift, the index over the sum of the reciprocal sizes is chi-squared.
    freedom, noise = max(1, len(counts) - 1), (1 / totals).sum()
    enough = chdtri(freedom, CHANCE) * noise <= GROSS_INDEX
    return Shift.judge(index, large=index >= STABILITY_INDEX, chance=chdtrc(freedom, index / noise), enough=enough)


@dataclass(frozen=True)
class DriftReport:
    period: Period
    baseline: Period
    model_versions: list[str]
    baseline_model_versions: list[str]
    """A change of model moves the scores and the alert rate too."""
    drift: Drift


def drift_report(tx: Transaction, period: Period, baseline_days: int = 28) -> DriftReport:
    """The period against the days just before it. Whole weeks compare best, since weekends are quieter."""
    if not 0 < baseline_days <= MAX_DAYS:
        raise CrisisAlertError(f"The baseline must be between 1 and {MAX_DAYS:,} days")
    baseline = Period(period.first - baseline_days * DAY, period.first - DAY, period.timezone)
    old, new = (read_cells(tx, each, messages.c.model_version)[0] for each in (baseline, period))
    # The time before the first message, and the rest of today, must not count as days with no messages.
    began = tx.scalar(FIRST_SENT.where(baseline.holds())) or baseline.end
    old_days = (baseline.end - began) / DAY
    new_days = max(0, (min(period.end, tx.now) - period.start) / DAY)
    versions, old_versions = (sorted(split_by(cells, By.MODEL_VERSION)) for cells in (new, old))
    measured = Drift.measure(traffic_of(old), old_days, traffic_of(new), new_days)
    return DriftReport(period, baseline, versions, old_versions, measured)
